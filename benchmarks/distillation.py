"""Students of BERT and DistilBERT: the recipes, and their test scores.

    python benchmarks/distillation.py CORPORA_FOLDER ner|sentiment [WORDS] [OPTIONS FOR DISTILL]

The models and the teachers' labels are left in runs/benchmarks/.
"""

import json
import subprocess
import sys
from pathlib import Path

from measuring import COMMAND, RUNS
from transfer_text import names_text, review_text


def main(corpora, task, words=None, *options):
    corpora = Path(corpora)
    if task == "ner":
        folder, gold, reading, figure = corpora / "conll2003", "train.txt", [], "f1"
        recipe = [names_text(corpora, int(words or 1_500_000)), "--teacher", "dslim/bert-base-NER"]
    else:
        folder, gold, figure = corpora / "sst2", "train_phrases.txt", "accuracy"
        reading = ["--labels", "negative,positive"]
        teacher = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
        text = review_text(corpora, int(words or 1_000_000))
        recipe = [text, "--teacher", teacher, "--temperature", "2"]
    out = RUNS / f"{task}-student"
    recipe += ["--gold", folder / gold, "--dev", folder / "dev.txt", *reading, *options]
    subprocess.run([COMMAND, "distill", task, *recipe, "--out", out, "--resume"], check=True)
    test = [COMMAND, "evaluate", out, folder / "test.txt", "--json", *reading]
    for extra in [[], ["--context"]] if task == "ner" else [[]]:
        report = json.loads(subprocess.check_output([*test, *extra]))
        print(f"Test {figure}", *extra, f"{100 * report[figure]:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
