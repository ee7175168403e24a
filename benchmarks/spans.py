"""The accuracy of the sentiment towards gold spans.

    python benchmarks/spans.py CORPORA_FOLDER shipped
    python benchmarks/spans.py CORPORA_FOLDER starts

`shipped` scores en-entity-sentiment on each corpus's test set. `starts` trains on a few texts, from
en-encoder and from random weights, and scores both on dev.
"""

import random
import sys
from collections import Counter
from pathlib import Path

import results

import ner_app

sys.path.insert(0, str(results.ROOT))
from recipes.en_entity_sentiment.corpora import labelled

MODEL = "en-entity-sentiment"
FEW_TEXTS = 500
FEW_TEXTS_EPOCHS = 8


def spans_in_commonest_class(examples):
    classes = Counter(label for example in examples for label in example.labels())
    return max(classes.values(), default=0)


def shipped(corpora):
    judge = ner_app.load(MODEL)
    quantised = ner_app.load(MODEL, int8=True)
    rows = []
    for name, examples in labelled(corpora, "test").items():
        report = ner_app.evaluate(judge, examples)
        # A class that a corpus lacks would count as an F1 of 0.
        classes = {label for example in examples for label in example.labels()}
        has_every_class = classes == set(judge.labels)
        rows.append(
            [
                name,
                100 * report.accuracy,
                100 * ner_app.evaluate(quantised, examples).accuracy,
                100 * report.macro_f1 if has_every_class else None,
                report.calibration_error,
                100 * spans_in_commonest_class(examples) / report.spans,
                report.spans,
            ]
        )
    columns = ["Test set", "Accuracy", "With `--int8`", "Macro F1", "Calibration error"]
    columns += ["Commonest class", "Spans"]
    results.record(MODEL, columns, rows, models=[MODEL], decimals={"Calibration error": 3})


def starts(corpora):
    train_sets = labelled(corpora, "train")
    dev_sets = labelled(corpora, "dev")
    rows = []
    for name in "MAMS", "SEntFiN":
        few = random.Random(0).sample(train_sets[name], FEW_TEXTS)
        row = [name]
        for start in "en-encoder", "none":
            # A tenth of the few texts chooses the epoch, so dev has chosen nothing.
            model = ner_app.train("spans", few, from_model=start, epochs=FEW_TEXTS_EPOCHS)
            row.append(100 * ner_app.evaluate(model, dev_sets[name]).accuracy)
        rows.append(row)
    columns = ["Corpus", "From `en-encoder`", "From random weights"]
    results.record("spans-starts", columns, rows, models=["en-encoder"])


if __name__ == "__main__":
    folder, part = sys.argv[1:]
    {"shipped": shipped, "starts": starts}[part](Path(folder))
