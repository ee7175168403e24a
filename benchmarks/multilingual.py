"""The F1 of multi-ner from raw text, in the languages that it learned and in two that it did not.

    python benchmarks/multilingual.py CORPORA_FOLDER CONLL2002_FOLDER

The second folder holds CoNLL-2002's Spanish and Dutch under their published file names.
"""

import sys
from dataclasses import replace
from pathlib import Path

import results

import ner_app
from ner_app.tasks.ner.results import span_of
from ner_app.tasks.ner.scores import score_entities
from ner_app.tasks.ner.sentences import as_written

sys.path.insert(0, str(results.ROOT))
from recipes.multi_ner.corpora import gold

MODEL = "multi-ner"
LEARNED = {
    "de": "German: GermEval",
    "pt": "Portuguese: Bosque",
    "sv": "Swedish: Talbanken",
    "hr": "Croatian: SET",
    "sk": "Slovak: SNK",
    "fi": "Finnish: Turku",
    "ru": "Russian: WikiNER",
    "ja": "Japanese: a held-out fifth of Stockmark",
    "en": "English: EWT",
}
UNSEEN = {"esp.testb": "Spanish, never trained on", "ned.testb": "Dutch, never trained on"}


def without_misc(path):
    return [
        replace(example, spans=[span for span in example.spans if span.label != "MISC"])
        for example in ner_app.read("ner", path).examples
    ]


def scores_from_raw_text(tagger, examples):
    raw = [as_written(example) for example in examples]
    documents = tagger.pipe(example.as_given for example in raw)
    found = [[span_of(entity) for entity in document.entities] for document in documents]
    return score_entities([example.spans for example in raw], found)


def main(corpora, conll2002):
    test_sets = {title: gold(Path(corpora), code, "test") for code, title in LEARNED.items()}
    test_sets |= {title: without_misc(Path(conll2002, file)) for file, title in UNSEEN.items()}
    tagger = ner_app.load(MODEL)
    rows = []
    for title, examples in test_sets.items():
        scores = scores_from_raw_text(tagger, examples)
        rows.append([title, 100 * scores.f1, 100 * scores.precision, 100 * scores.recall])
    results.record(MODEL, ["Test set", "F1", "Precision", "Recall"], rows, models=[MODEL])


if __name__ == "__main__":
    main(*sys.argv[1:])
