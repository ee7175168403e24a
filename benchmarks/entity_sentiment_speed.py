"""The speed of `tag --sentiment` beside plain `tag`, as whole commands, over three runs each.

    python benchmarks/entity_sentiment_speed.py CORPORA_FOLDER

Nearly every sentence of these texts has a name, which is the worst case for `--sentiment`.
"""

import csv
import sys
import tempfile
from pathlib import Path
from statistics import mean

from measuring import COMMAND, measured, wikipedia_paragraphs

RUNS = 3
HEADLINES = 6000
PARAGRAPHS = 1200


def texts_by_title(corpora):
    with (corpora / "sentfin/train.csv").open(encoding="utf-8", newline="") as file:
        headlines = [row["Title"] for row in csv.DictReader(file)][:HEADLINES]
    return {
        "SEntFiN's headlines": headlines,
        "Wikipedia": wikipedia_paragraphs(corpora, PARAGRAPHS),
    }


def speed(source, words, *options):
    """Return words a second after start-up, which a run on one short text measures."""
    start_up, _, _ = measured(COMMAND, "tag", *options, "Ada flew to Oslo.")
    seconds, _, _ = measured(COMMAND, "tag", *options, "--input", source, "--format", "jsonl")
    return words / (seconds - start_up)


def main(corpora):
    print("| Texts | Words | `tag`, words a second | `tag --sentiment` | Share of the speed |")
    print("|---" * 5 + "|")
    for title, texts in texts_by_title(Path(corpora)).items():
        words = sum(len(text.split()) for text in texts)
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "texts.txt")
            source.write_text("\n".join(texts), "utf-8")
            # The two commands take turns, so that a busy machine slows both alike.
            runs = [
                (speed(source, words), speed(source, words, "--sentiment")) for _ in range(RUNS)
            ]
        plain, judged = map(mean, zip(*runs, strict=True))
        print(f"| {title} | {words:,} | {plain:,.0f} | {judged:,.0f} | {judged / plain:.0%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
