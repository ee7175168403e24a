"""Cells, depths and directions on CoNLL-2003 dev: five epochs, one seed, the softmax head.

    python benchmarks/cell_table.py CORPORA_FOLDER

Each row changes one thing from two bidirectional LSTM layers. A killed run goes on.
"""

import sys
import warnings
from pathlib import Path

from measuring import RUNS

import ner_app
from ner_app.settings import CELL_NAMES
from ner_app.system import start_tensorflow

ROWS = [*((cell, 2, 2) for cell in CELL_NAMES), ("lstm", 1, 2), ("lstm", 3, 2), ("lstm", 2, 1)]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    start_tensorflow()
    folder = Path(sys.argv[1]) / "conll2003"
    print("| Cell | Layers | Directions | Weights | Dev F1 |\n|---|---|---|---|---|")
    for cell, layers, directions in ROWS:
        model = ner_app.train(
            "ner",
            folder / "train.txt",
            dev=folder / "dev.txt",
            out=RUNS / f"cells/{cell}-{layers}-{directions}",
            resume=True,
            cell=cell,
            layers=layers,
            one_direction=directions == 1,
            head="softmax",
            epochs=5,
        )
        weights, f1 = sum(w.size for w in model._model.weights.values()), model.scores["dev_score"]
        print(f"| `{cell}` | {layers} | {directions} | {weights:,} | {100 * f1:.1f} |", flush=True)
