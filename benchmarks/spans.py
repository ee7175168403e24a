"""Accuracy of the sentiment towards gold spans.

    python benchmarks/spans.py shipped CORPORA_FOLDER dev|test [FILE]...
    python benchmarks/spans.py starts CORPORA_FOLDER

`shipped` scores en-entity-sentiment on each corpus and on any further files. Beside it stand two
baselines: en-sentiment's label for the whole text, and the set's commonest class. `starts` trains
on a few texts, from en-encoder and from random weights, and scores both on dev.
"""

import random
import sys
from collections import Counter
from pathlib import Path
from statistics import mean

import ner_app

sys.path.insert(0, str(Path(__file__).parents[1]))
from recipes.en_entity_sentiment.corpora import labelled

FEW_TEXTS = 500
FEW_TEXTS_EPOCHS = 8


def shipped(corpora, split, *files):
    judge = ner_app.load("en-entity-sentiment")
    quantised = ner_app.load("en-entity-sentiment", int8=True)
    whole_text = ner_app.load("en-sentiment")
    sets = labelled(Path(corpora), split)
    for file in files:
        # SemEval has a few opinions that are both good and bad, which published scores leave out.
        sets[Path(file).stem] = [
            example.relabelled({label: label for label in judge.labels} | {"conflict": "O"})
            for example in ner_app.read("spans", file).examples
        ]

    print(
        "| Set | Spans | Accuracy | Macro F1 | Calibration error | int8 | Whole text | Commonest |"
    )
    print("|---" * 8 + "|")
    for name, examples in sets.items():
        report = ner_app.evaluate(judge, examples)
        results = whole_text.pipe(example.text for example in examples)
        whole_text_is_right = [
            span.label == result.label
            for example, result in zip(examples, results, strict=True)
            for span in example.spans
        ]
        classes = Counter(label for example in examples for label in example.labels())
        cells = [
            name,
            f"{report.spans:,}",
            f"{100 * report.accuracy:.1f}",
            f"{100 * report.macro_f1:.1f}",
            f"{report.calibration_error:.3f}",
            f"{100 * ner_app.evaluate(quantised, examples).accuracy:.1f}",
            f"{100 * mean(whole_text_is_right):.1f}",
            f"{100 * max(classes.values()) / classes.total():.1f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def starts(corpora):
    train_sets = labelled(Path(corpora), "train")
    dev_sets = labelled(Path(corpora), "dev")
    print("| Corpus | Start | Dev accuracy |")
    print("|---|---|---|")
    for name in ("MAMS", "SEntFiN"):
        few = random.Random(0).sample(train_sets[name], FEW_TEXTS)
        for start in ("en-encoder", "none"):
            # A tenth of the few texts chooses the epoch, so dev has chosen nothing.
            model = ner_app.train("spans", few, from_model=start, epochs=FEW_TEXTS_EPOCHS)
            accuracy = ner_app.evaluate(model, dev_sets[name]).accuracy
            print(f"| {name} | {start} | {100 * accuracy:.1f} |", flush=True)


if __name__ == "__main__":
    {"shipped": shipped, "starts": starts}[sys.argv[1]](*sys.argv[2:])
