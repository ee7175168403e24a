"""What starting from a shipped encoder gains over random weights, as the mean of three seeds.

    python benchmarks/encoder.py CORPORA_FOLDER [RUN]...

A RUN is a corpus below, alone or followed by one of the variants, as in `ai-none`. Every run gets
its first seed before any gets its second, and each result is kept in runs/benchmarks/encoder, so
a stopped benchmark goes on where it was. The seconds are the CPU time of `ner_app.train`, in a
process that has already imported TensorFlow.
"""

import json
import random
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from measuring import RUNS, SEEDS

import ner_app
from ner_app.system import start_tensorflow


class Corpus(NamedTuple):
    task: str
    files: str  # a pattern, with a place for the name of the split
    sample: int | None = None  # If given, each seed draws this many training examples.
    uses_dev: bool = True  # If not, `train` sets a tenth of the examples aside.
    types: tuple[str, ...] = ()  # If any are given, other entities are left unmarked.


def few_sentences(folder):
    """Describe 400 sentences of people, organisations and places, which are all that a user has."""
    return Corpus("ner", folder + "/{}.*", 400, uses_dev=False, types=("PER", "ORG", "LOC"))


CORPORA = {
    "ai": Corpus("ner", "crossner_ai/{}.txt"),
    "literature": Corpus("ner", "crossner_literature/{}.txt"),
    "sst2": Corpus("sentiment", "sst2/{}.txt", 500),
    "wnut17": Corpus("ner", "wnut17/{}.conll"),
    "conll": Corpus("ner", "conll2003/{}.txt"),
    "croatian400": few_sentences("uner_hr_set"),
    "finnish400": few_sentences("turku_fi"),
    "portuguese400": few_sentences("uner_pt_bosque"),
    "bosque": Corpus("ner", "uner_pt_bosque/{}.*"),
    "gsdsimp": Corpus("ner", "uner_zh_gsdsimp/{}.*"),
}
VARIANTS = {
    "": {},
    "none": {"from_model": "none"},
    "accurate": {"size": "accurate"},
    "shallow": {"from_model": "en-encoder", "layers": 1},
}
# A classifier starts from random weights by default, so its run from the encoder names that.
DEFAULT_RUNS = [
    run for name in CORPORA for run in ("sst2-shallow" if name == "sst2" else name, f"{name}-none")
]
KEPT = RUNS / "encoder"


def read_split(folder, corpus, split):
    examples = ner_app.read(corpus.task, next(folder.glob(corpus.files.format(split)))).examples
    if not corpus.types:
        return examples
    return [
        replace(example, spans=[span for span in example.spans if span.label in corpus.types])
        for example in examples
    ]


def test_score(model, data):
    """Return F1 or accuracy in points. A tagger reads a sentence at a time."""
    if model.task == "ner":
        return 100 * ner_app.evaluate(model, data, context=False).f1
    return 100 * ner_app.evaluate(model, data).accuracy


def measure(folder, run, seed):
    """Train one model, and return its figures by name."""
    name, _, variant = run.partition("-")
    corpus = CORPORA[name]
    examples = read_split(folder, corpus, "train")
    if corpus.sample:
        examples = random.Random(seed).sample(examples, corpus.sample)
    dev = read_split(folder, corpus, "dev") if corpus.uses_dev else None
    started = time.process_time()
    model = ner_app.train(corpus.task, examples, dev=dev, seed=seed, **VARIANTS[variant])
    figures = {"seconds": time.process_time() - started}
    figures["dev"] = 100 * model.scores["dev_score"]
    figures["test"] = test_score(model, read_split(folder, corpus, "test"))
    if name == "conll":
        figures["WikiGold"] = test_score(model, folder / "wikigold/train.txt")
    return figures


def main(folder, *runs):
    start_tensorflow()
    KEPT.mkdir(parents=True, exist_ok=True)
    for seed in SEEDS:
        for run in runs or DEFAULT_RUNS:
            path = KEPT / f"{run}.{seed}.json"
            if not path.exists():
                path.write_text(json.dumps(measure(Path(folder), run, seed)))
            print(run, seed, path.read_text(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
