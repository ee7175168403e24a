"""The command's start-up time, its memory on a 100 MB file, and its time on one huge text.

python benchmarks/scale.py CORPORA_FOLDER TAGGER
"""

import gzip
import statistics
import sys
import tempfile
from itertools import takewhile
from pathlib import Path

from measuring import COMMAND, timed


def main(corpora, model):
    tag = [COMMAND, "tag", "--model", model]
    commands = (
        [*tag, "Teddy Roosevelt was a great President."],
        [sys.executable, "-c", "import tensorflow"],
    )
    turns = [[timed(*command)[0] for command in commands] for _ in range(5)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    print(f"One sentence: {ours:.2f} s; import tensorflow: {theirs:.2f} s ({ours / theirs:.2f})")

    source = Path(corpora, "wikipedia_en/train.txt.gz")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.txt")
        tag += ["--input", path, "--format", "jsonl"]
        for size in 1_000_000, 10_000_000:
            with gzip.open(source, "rt", encoding="utf-8") as text:
                path.write_text(text.read(size).replace("\n", " "), encoding="utf-8")
            print("One text of {:,} characters: {:.1f} s, {:,.0f} MB".format(size, *timed(*tag)))
        with path.open("wb") as file:
            # A line at a time: a child's peak memory counts this process's at the fork.
            while file.tell() < 100_000_000:
                with gzip.open(source) as lines:
                    file.writelines(takewhile(lambda _: file.tell() < 100_000_000, lines))
        print("A file of 100 MB: {:.0f} s, {:,.0f} MB".format(*timed(*tag)))


if __name__ == "__main__":
    main(*sys.argv[1:])
