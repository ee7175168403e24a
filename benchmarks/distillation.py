"""A student of BERT that also learns from CoNLL-2003, and its test F1 over three seeds.

    python benchmarks/distillation.py CORPORA_FOLDER [WORDS]

BERT labels 200,000 WORDS unless another number is given, which takes about half an hour. Its labels
and the students are left in runs/benchmarks/, and a run that was stopped goes on.
"""

import sys
from pathlib import Path

import results
from measuring import RUNS, SEEDS
from transfer_text import names_text

import ner_app

TEACHER = "dslim/bert-base-NER"
# With 200,000 words, a student then reads about as many tokens as the default tagger does.
EPOCHS = 8


def main(corpora, words=200_000):
    folder = Path(corpora, "conll2003")
    text = names_text(Path(corpora), int(words))
    options = {"teacher": TEACHER, "gold": folder / "train.txt", "dev": folder / "dev.txt"}
    scores = {False: [], True: []}
    for seed in SEEDS:
        out = RUNS / f"student-{seed}"
        student = ner_app.distill(
            "ner", text, epochs=EPOCHS, seed=seed, out=out, resume=True, **options
        )
        for context, by_seed in scores.items():
            by_seed.append(100 * ner_app.evaluate(student, folder / "test.txt", context=context).f1)
    columns = ["Teacher", "Words that it labelled", "F1", "With the document vote"]
    rows = [[f"`{TEACHER}`", int(words), *scores.values()]]
    results.record("student", columns, rows, models=["en-encoder"])


if __name__ == "__main__":
    main(*sys.argv[1:])
