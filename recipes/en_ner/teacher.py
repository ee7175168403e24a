"""The teachers: BERT follows CoNLL's conventions, and spaCy's transformer checks its types."""

from ner_app.tasks.ner.sentences import Sentence
from recipes.en_entities import teacher as second
from recipes.plain_text import TOKENIZER
from recipes.tagging_teachers import SentenceTeacher

taught = SentenceTeacher("dslim/bert-base-NER")
# Where the two sets of labels mean the same. A team with a place's name does not, for one.
_CERTAIN = {"PERSON": "PER", **dict.fromkeys(["WORK_OF_ART", "EVENT", "LAW", "PRODUCT"], "MISC")}
_NO_PERSON = {"ORG": "ORG", "GPE": "LOC", "LOC": "LOC", "FAC": "LOC"}


def taught_twice(texts):
    cut, found = list(map(TOKENIZER.tokens, texts)), []
    sentences = taught([[text[a:b] for a, b in own] for text, own in zip(texts, cut, strict=True)])
    for tokens, (words, mentions), other in zip(cut, sentences, second.taught(texts), strict=True):
        types = {(start, end): label for start, end, label in other.spans}
        checked = []
        for mention in mentions:
            theirs = types.get((tokens[mention.first][0], tokens[mention.end - 1][1]))
            better = _CERTAIN | _NO_PERSON if mention.label == "PER" else _CERTAIN
            checked.append(mention._replace(label=better.get(theirs, mention.label)))
        found.append(Sentence(words, checked))
    return found
