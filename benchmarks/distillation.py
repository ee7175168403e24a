"""Students of BERT and DistilBERT: the recipes, and their test scores.

    python benchmarks/distillation.py CORPORA_FOLDER [ner] [sentiment]

The models and the teachers' labels are left in runs/benchmarks/.
"""

import json
import subprocess
import sys
from pathlib import Path

from measuring import COMMAND, RUNS

from ner_app.data.reading import read
from ner_app.text.tokenizer import Tokenizer

REVIEW_WORDS = 1_000_000


def review_sentences(corpora):
    """Sentences of IMDB's training reviews, in lower case as SST-2 is."""
    tokenizer, lines, words = Tokenizer.build(), [], 0
    for review in read("sentiment", corpora / "imdb/train.jsonl.gz").examples[::2]:
        text = review.text.replace("<br />", "\n")
        for tokens in tokenizer.sentences(text):
            if 4 <= len(tokens) <= 40 and words < REVIEW_WORDS:
                lines.append(" ".join(text[tokens[0][0] : tokens[-1][1]].lower().split()))
                words += len(tokens)
    path = RUNS / "review-sentences.txt"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def main(corpora, *tasks):
    corpora = Path(corpora)
    for task in tasks or ("ner", "sentiment"):
        if task == "ner":
            folder, gold, reading, figure = corpora / "conll2003", "train.txt", [], "f1"
            recipe = [corpora / "gmb/train.csv.gz", "--teacher", "dslim/bert-base-NER"]
        else:
            folder, gold, figure = corpora / "sst2", "train_phrases.txt", "accuracy"
            reading = ["--labels", "negative,positive"]
            teacher = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
            recipe = [review_sentences(corpora), "--teacher", teacher, "--temperature", "2"]
        out = RUNS / f"{task}-student"
        recipe += ["--gold", folder / gold, "--dev", folder / "dev.txt", *reading]
        subprocess.run([COMMAND, "distill", task, *recipe, "--out", out, "--resume"], check=True)
        test = [COMMAND, "evaluate", out, folder / "test.txt", "--json", *reading]
        print(f"Test {figure}: {100 * json.loads(subprocess.check_output(test))[figure]:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
