"""Students of BERT, RoBERTa and DistilBERT: the recipes, and their test scores over three seeds.

    python benchmarks/distillation.py CORPORA_FOLDER RECIPE [WORDS] [OPTIONS FOR DISTILL]

RECIPE is ner, ner-roberta, ner-both or sentiment. The models and the teachers' labels are left in
runs/benchmarks/, and a run that was stopped goes on.
"""

import json
import subprocess
import sys
from pathlib import Path

from measuring import COMMAND, RUNS, SEEDS, spread
from transfer_text import names_text, review_text

TEACHING = {
    "ner": "--teacher dslim/bert-base-NER",
    "ner-roberta": "--teacher FacebookAI/roberta-base",
    "ner-both": "--teacher dslim/bert-base-NER --teacher FacebookAI/roberta-base",
    "sentiment": "--teacher distilbert/distilbert-base-uncased-finetuned-sst-2-english "
    "--temperature 2",
}


def main(corpora, name, words=1_000_000, *options):
    corpora, task, words = Path(corpora), name.partition("-")[0], int(words)
    if task == "ner":
        folder, gold, reading, figure = corpora / "conll2003", "train.txt", [], "f1"
        text = names_text(corpora, words)
    else:
        folder, gold, figure = corpora / "sst2", "train_phrases.txt", "accuracy"
        reading = ["--labels", "negative,positive"]
        text = review_text(corpora, words)
    recipe = [text, *TEACHING[name].split(), "--gold", folder / gold, "--dev", folder / "dev.txt"]
    reports = {extra: [] for extra in (["", "--context"] if task == "ner" else [""])}
    for seed in SEEDS:
        out = RUNS / (f"{name}-student" + f"-{seed}" * bool(seed))
        run = [*reading, *options, "--seed", str(seed), "--out", out, "--resume"]
        subprocess.run([COMMAND, "distill", task, *recipe, *run], check=True)
        test = [COMMAND, "evaluate", out, folder / "test.txt", "--json", *reading]
        for extra, own in reports.items():
            own.append(json.loads(subprocess.check_output([*test, *extra.split()])))
            print(f"Seed {seed}: test {figure}", extra, f"{100 * own[-1][figure]:.2f}", flush=True)
    for extra, own in reports.items():
        print(f"Test {figure}", extra, spread(own, figure))


if __name__ == "__main__":
    main(*sys.argv[1:])
