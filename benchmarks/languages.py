"""Score `zh-ner` from raw text, beside its first release and jieba's names.

    PYTHONPATH=. python benchmarks/languages.py CORPORA_FOLDER [dev]

With `dev` it reads the sets on which settings are chosen, and records nothing.
"""

import sys
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import jieba.posseg
import results
from opencc import OpenCC

import ner_app
from ner_app.tasks.ner.scores import score_entities
from ner_app.tasks.ner.sentences import as_written
from ner_app.text.spans import Span
from recipes.chinese import first_tagger
from recipes.zh_ner.dictionary import NAME_TYPES

#: MSRA and the reviews have no split, so each split takes one text in twenty, from this one on.
FIRST_TEXT = {"test": 0, "dev": 10}
STRIDE = 20
#: The résumés mark hardly any places, so only these types are scored there.
RESUME_TYPES = {"NAME": "PER", "ORG": "ORG"}


def found_by_tagger(tagger, texts):
    documents = tagger.pipe(texts)
    return [[Span(e.start, e.end, e.label) for e in document.entities] for document in documents]


def found_by_jieba(texts):
    """Return the words whose part of speech is a kind of name."""
    found = []
    for text in texts:
        spans = []
        start = 0
        for word, part_of_speech in jieba.posseg.cut(text):
            if part_of_speech in NAME_TYPES:
                spans.append(Span(start, start + len(word), NAME_TYPES[part_of_speech]))
            start += len(word)
        found.append(spans)
    return found


def labelled_sets(corpora, split):
    """Return each set's examples as raw text, by the name of its row."""

    def read(file):
        return [as_written(example) for example in ner_app.read("ner", corpora / file).examples]

    gsd = read(f"uner_zh_gsdsimp/{split}.iob2")
    # This gives a character for a character, so the offsets hold.
    to_traditional = OpenCC("s2tw").convert
    resumes = read(f"resume_zh/{split}.bmes")
    for example in resumes:
        kept = [span for span in example.spans if span.label in RESUME_TYPES]
        example.spans = [span._replace(label=RESUME_TYPES[span.label]) for span in kept]
    return {
        "GSDSimp: Wikipedia": gsd,
        "Traditional script: the same, converted": [
            replace(example, text=to_traditional(example.text)) for example in gsd
        ],
        "MSRA: news": read("msra/train.txt.gz")[FIRST_TEXT[split] :: STRIDE],
        "Résumés: people and organisations": resumes,
    }


def f1(find, examples):
    """Score the types that the examples mark."""
    types = {span.label for example in examples for span in example.spans}
    found = find([example.text for example in examples])
    found = [[span for span in spans if span.label in types] for spans in found]
    return 100 * score_entities([example.spans for example in examples], found).f1


def share_with_a_person(find, texts):
    has_person = [any(span.label == "PER" for span in spans) for spans in find(texts)]
    return 100 * sum(has_person) / len(texts)


def main(corpora, split="test"):
    corpora = Path(corpora)
    systems = {
        "This model": partial(found_by_tagger, ner_app.load("zh-ner")),
        "First release": partial(found_by_tagger, first_tagger()),
        "jieba": found_by_jieba,
    }
    scores = [
        [name, *(f1(find, examples) for find in systems.values())]
        for name, examples in labelled_sets(corpora, split).items()
    ]
    # Reviews of takeaway meals hardly ever name a person, so nearly every one found is false.
    reviews = ner_app.read("sentiment", next(corpora.glob("waimai_10k/train.*"))).examples
    texts = [review.text for review in reviews[FIRST_TEXT[split] :: STRIDE]]
    shares = [share_with_a_person(find, texts) for find in systems.values()]
    alarms = [["Takeaway reviews", *shares]]

    if split == "dev":
        print(*systems, *scores, *alarms, sep="\n")
        return
    results.record("zh-ner", ["Test set", *systems], scores, models=["zh-ner"])
    results.record("chinese-false-alarms", ["Texts", *systems], alarms, models=["zh-ner"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
