"""What starting from a shipped encoder gains over random weights, as the mean of three seeds.

    python benchmarks/encoder.py CORPORA_FOLDER [RUN]... [--seeds N]

A RUN is a corpus below, alone or followed by one of the variants, as in `ai-none`. Every run gets
its first seed before any gets its second. The whole takes many hours, so each result is kept, and a
stopped benchmark goes on where it was. `--seeds 0` records the results so far. To start again,
delete runs/benchmarks/encoder and this table in results.json. The minutes are the CPU time of
training, in a process that has already imported TensorFlow.
"""

import argparse
import json
import random
import time
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import results
from measuring import RUNS, SEEDS

import ner_app
from ner_app.system import start_tensorflow


class Corpus(NamedTuple):
    title: str
    task: str
    files: str  # a pattern, with a place for the name of the split
    sample: int | None = None  # If given, each seed draws this many training examples.
    uses_dev: bool = True  # If not, `train` sets a tenth of the examples aside.
    types: tuple[str, ...] = ()  # If any are given, other entities are left unmarked.


def few_sentences(language, folder):
    """Describe 400 sentences of people, organisations and places, which are all that a user has."""
    types = ("PER", "ORG", "LOC")
    return Corpus(f"{language}, 400 sentences", "ner", folder + "/{}.*", 400, False, types)


CORPORA = {
    "ai": Corpus("CrossNER's AI, 100 sentences", "ner", "crossner_ai/{}.txt"),
    "literature": Corpus(
        "CrossNER's literature, 100 sentences", "ner", "crossner_literature/{}.txt"
    ),
    "wnut17": Corpus("WNUT-17", "ner", "wnut17/{}.conll"),
    "conll": Corpus("CoNLL-2003", "ner", "conll2003/{}.txt"),
    "croatian400": few_sentences("Croatian", "uner_hr_set"),
    "finnish400": few_sentences("Finnish", "turku_fi"),
    "bosque": Corpus("Portuguese: Bosque", "ner", "uner_pt_bosque/{}.*"),
    "gsdsimp": Corpus("Chinese: GSDSimp", "ner", "uner_zh_gsdsimp/{}.*"),
    "sst2": Corpus("SST-2, 500 sentences: accuracy", "sentiment", "sst2/{}.txt", 500),
}
#: For each variant, these are its column's heading and its options for `train`.
VARIANTS = {
    "": ("From the encoder", {}),
    "none": ("From random weights", {"from_model": "none"}),
    "accurate": ("`--size accurate`", {"size": "accurate"}),
    "shallow": ("`--layers 1`", {"layers": 1}),
    "bert": ("Fine-tuned BERT", None),
}
DEFAULT_RUNS = [run for name in CORPORA for run in (name, f"{name}-none", f"{name}-accurate")]
DEFAULT_RUNS += ["ai-bert", "literature-bert"]
ENCODERS = ("en-encoder", "multi-encoder")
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
    figures = {"commit": results.current_commit(), "processor": results.processor()}
    if variant == "bert":
        figures |= bert_figures(folder, corpus, examples, seed)
    else:
        figures |= our_figures(folder, corpus, examples, seed, variant)
    return {name: results.plain(value) for name, value in figures.items()}


def bert_figures(folder, corpus, examples, seed):
    # Only these runs need PyTorch.
    from fine_tuned_bert import FineTunedBert

    started = time.process_time()
    bert = FineTunedBert(examples, seed)
    minutes = (time.process_time() - started) / 60
    return {"minutes": minutes, "test": bert.f1(read_split(folder, corpus, "test"))}


def our_figures(folder, corpus, examples, seed, variant):
    dev = read_split(folder, corpus, "dev") if corpus.uses_dev else None
    # A classifier starts from random weights by default, so its other runs name the encoder.
    options = {"from_model": "en-encoder"} if corpus.task == "sentiment" else {}
    options |= VARIANTS[variant][1]
    started = time.process_time()
    model = ner_app.train(corpus.task, examples, dev=dev, seed=seed, **options)
    figures = {"minutes": (time.process_time() - started) / 60}
    figures["dev"] = 100 * model.scores["dev_score"]
    figures["test"] = test_score(model, read_split(folder, corpus, "test"))
    if corpus is CORPORA["conll"]:
        figures["WikiGold"] = test_score(model, folder / "wikigold/train.txt")
    return figures


def earlier_runs():
    """Return the figures of each finished run by `RUN.SEED`, unless an encoder has changed."""
    recorded = results.load().get("encoder", {})
    is_current = recorded.get("models") == {name: results.fingerprint(name) for name in ENCODERS}
    runs = dict(recorded["runs"]) if is_current else {}
    return runs | {path.stem: json.loads(path.read_bytes()) for path in sorted(KEPT.glob("*.json"))}


def record(runs):
    def seeds(name, variant, figure):
        run = f"{name}-{variant}" if variant else name
        return [runs[key][figure] for key in runs if key.partition(".")[0] == run] or None

    rows = []
    for name, corpus in CORPORA.items():
        if minutes := seeds(name, "", "minutes"):
            scores = [seeds(name, variant, "test") for variant in VARIANTS]
            rows.append([corpus.title, *scores, mean(minutes)])
            if name == "conll":
                scores = [seeds(name, variant, "WikiGold") for variant in VARIANTS]
                rows.append(["Those taggers on WikiGold", *scores, None])
    columns = ["Training data", *(heading for heading, _ in VARIANTS.values()), "Minutes"]
    # A variant that has not been run yet gets no column.
    shown = [index for index in range(len(columns)) if any(row[index] for row in rows)]
    columns, *rows = ([row[index] for index in shown] for row in [columns, *rows])
    results.record("encoder", columns, rows, ENCODERS, runs=runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("runs", nargs="*", default=DEFAULT_RUNS)
    parser.add_argument("--seeds", type=int, default=len(SEEDS))
    arguments = parser.parse_args()
    start_tensorflow()
    KEPT.mkdir(parents=True, exist_ok=True)
    for seed in SEEDS[: arguments.seeds]:
        for run in arguments.runs:
            if f"{run}.{seed}" not in earlier_runs():
                figures = measure(arguments.corpora, run, seed)
                (KEPT / f"{run}.{seed}.json").write_text(json.dumps(figures))
                print(run, seed, figures, flush=True)
    record(earlier_runs())


if __name__ == "__main__":
    main()
