"""What several benchmarks share."""

import gzip
from itertools import islice
from pathlib import Path

RUNS = Path("runs/benchmarks")
SEEDS = 0, 1, 2


def wikipedia_paragraphs(corpora, count):
    with gzip.open(corpora / "wikipedia_en/train.txt.gz", "rt", encoding="utf-8") as lines:
        return list(islice(filter(None, map(str.strip, lines)), count))
