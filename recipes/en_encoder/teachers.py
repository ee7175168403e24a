"""The models that label plain text for the encoder. Their answers are kept on disk."""

from functools import cache

import ner_app
from recipes.teaching import SCRATCH, answers

TAGGERS = ("en-ner", "en-entities")


def entities(name, texts):
    """Return each text's entities as `[start, end, label, score]`, after the document vote."""
    tagger = ner_app.load(name, int8=True)

    def teach(batch):
        for document in tagger.pipe(batch, context=True):
            yield [[e.start, e.end, e.label, round(e.score, 2)] for e in document.entities]

    return answers(f"{name}-with-vote", teach, texts, SCRATCH)


@cache
def _parser(spacy_model):
    import spacy

    return spacy.load(spacy_model, exclude=["ner", "lemmatizer", "senter"])


def syntax(spacy_model, sentences):
    """Return each sentence's parts of speech, dependency labels and noun phrases, by spaCy."""

    def teach(batch):
        from spacy.tokens import Doc

        parser = _parser(spacy_model)
        documents = (Doc(parser.vocab, text.split(" ")) for text in batch)
        for document in parser.pipe(documents, batch_size=64):
            yield {
                "parts": [token.tag_ for token in document],
                "relations": [token.dep_ for token in document],
                "phrases": [[phrase.start, phrase.end] for phrase in document.noun_chunks],
            }

    texts = [" ".join(words) for words in sentences]
    return answers("en_core_web_lg-syntax", teach, texts, SCRATCH)
