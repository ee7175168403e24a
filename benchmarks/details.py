"""The F1 of en-details for each label, on the dev set of its recipe, whose details are invented.

python benchmarks/details.py CORPORA_FOLDER
"""

import sys
from pathlib import Path

import results

import ner_app

sys.path.insert(0, str(results.ROOT))
from recipes.en_details.__main__ import as_records
from recipes.en_details.passages import dev_set

MODEL = "en-details"


def main(corpora):
    report = ner_app.evaluate(MODEL, as_records(dev_set(Path(corpora))), context=False)
    by_label = {f"`{label}`": scores for label, scores in report.labels.items()}
    rows = [
        [title, 100 * scores.f1, 100 * scores.precision, 100 * scores.recall]
        for title, scores in {"All": report, **by_label}.items()
    ]
    results.record(MODEL, ["Label", "F1", "Precision", "Recall"], rows, models=[MODEL])


if __name__ == "__main__":
    main(*sys.argv[1:])
