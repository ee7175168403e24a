"""Test F1, training time and memory of the default tagger.

    python benchmarks/tagging.py CORPORA_FOLDER [RUN]...

The models are left in runs/benchmarks/, where the other benchmarks find them.
"""

import sys
from pathlib import Path

from measuring import train_and_test

# The corpus, its files' suffix, and any options.
RUNS = {
    "conll-0": ("conll2003", "txt"),
    "conll-1": ("conll2003", "txt", "--seed", "1"),
    "conll-2": ("conll2003", "txt", "--seed", "2"),
    "conll-no-vectors": ("conll2003", "txt", "--vectors", "none"),
    "wnut17": ("wnut17", "conll"),
    "resume_zh": ("resume_zh", "bmes"),
}


def main(corpora, *names):
    print("| Run | Dev F1 | Test F1 | Calibration error | Minutes | MB |\n" + "|---" * 6 + "|")
    for name in names or RUNS:
        corpus, suffix, *options = RUNS[name]
        train, dev, test = (
            Path(corpora, corpus, f"{s}.{suffix}") for s in ("train", "dev", "test")
        )
        found = train_and_test("ner", name, train, test, "--dev", dev, *options)
        print(
            f"| {name} | {100 * found['dev']:.2f} | {100 * found['f1']:.2f} "
            f"| {found['calibration_error']:.3f} | {found['minutes']:.1f} "
            f"| {found['megabytes']:,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
