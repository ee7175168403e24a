"""F1 from raw text outside English: default training, the shipped models, and speed.

    python benchmarks/languages.py CORPORA_FOLDER train [RUN]...
    python benchmarks/languages.py CORPORA_FOLDER chinese
    PYTHONPATH=. python benchmarks/languages.py CORPORA_FOLDER multilingual
    python benchmarks/languages.py CORPORA_FOLDER speed

CoNLL-2002's Spanish and Dutch are read from the folder that $CONLL2002 names, with their published
file names. Traditional script needs `opencc`.
"""

import gzip
import json
import os
import sys
import warnings
from dataclasses import replace
from pathlib import Path

from measuring import COMMAND, RUNS, measured, wikipedia_paragraphs

import ner_app
from ner_app.api.loading import read
from ner_app.tasks.ner.scores import score_entities
from ner_app.tasks.ner.sentences import as_written
from ner_app.text.spans import Span

THREE = {"PER", "ORG", "LOC"}
# The training, dev and test files. CLUENER has no labelled test set, so dev stands for it.
CORPORA = {
    "gsdsimp": ("uner_zh_gsdsimp", "train.iob2.gz", "dev.iob2", "test.iob2"),
    "cluener": ("cluener", "train.jsonl.gz", None, "dev.jsonl"),
    "germeval": ("germeval2014", "train.iob2.gz", "dev.iob2", "test.iob2"),
    "bosque": ("uner_pt_bosque", "train.iob2.gz", "dev.iob2", "test.iob2"),
    "talbanken": ("uner_sv_talbanken", "train.iob2", "dev.iob2", "test.iob2"),
    "spanish": ("", "esp.train", "esp.testa", "esp.testb"),
    "dutch": ("", "ned.train", "ned.testa", "ned.testb"),
}


def files(corpora, name):
    folder, *names = CORPORA[name]
    home = corpora / folder if folder else Path(os.environ["CONLL2002"])
    return [file and home / file for file in names]


def test_set(corpora, name, types=None):
    return only(types, read("ner", files(corpora, name)[2]).examples)


def only(types, examples):
    return [
        replace(e, spans=[s for s in e.spans if not types or s.label in types]) for e in examples
    ]


def f1(tagger, examples, types=None):
    documents = tagger.pipe((example.as_given for example in examples), types=types)
    found = [[Span(e.start, e.end, e.label) for e in d.entities] for d in documents]
    return 100 * score_entities([example.spans for example in examples], found).f1


def both_ways(tagger, examples):
    return f"{f1(tagger, list(map(as_written, examples))):.1f} | {f1(tagger, examples):.1f}"


def small_copy(path, sentences):
    """The size of corpus that most languages have."""
    RUNS.mkdir(parents=True, exist_ok=True)
    examples = read("ner", path).examples[:sentences]
    copy = RUNS / f"{path.name}.jsonl"
    copy.write_text("".join(json.dumps(example.record()) + "\n" for example in examples))
    return copy


def train(corpora, *names):
    print("| Corpus | From raw text | From its tokens | CPU minutes | MB |\n" + "|---" * 5 + "|")
    for name in names or CORPORA:
        data, dev, _ = files(corpora, name)
        if not CORPORA[name][0]:
            data, dev = small_copy(data, 4400), small_copy(dev, 600)
        options = "--out", RUNS / name, "--overwrite", *(["--dev", dev] if dev else [])
        _, cpu, memory = measured(COMMAND, "train", "ner", data, *options)
        scores = both_ways(ner_app.load(RUNS / name), test_set(corpora, name))
        print(f"| {name} | {scores} | {cpu / 60:.1f} | {memory:,.0f} |", flush=True)


def chinese(corpora):
    from opencc import OpenCC

    print("| Text | zh-ner from raw text | From its tokens |\n" + "|---" * 3 + "|")
    tagger = ner_app.load("zh-ner")
    gsd = test_set(corpora, "gsdsimp")
    convert = OpenCC("s2tw").convert  # a character for a character, so offsets hold
    traditional = [replace(e, text=convert(e.text), written=convert(e.written)) for e in gsd]
    msra = read("ner", corpora / "msra/train.txt.gz").examples[::20]
    for name, examples in ("gsdsimp", gsd), ("gsdsimp, traditional", traditional), ("msra", msra):
        print(f"| {name} | {both_ways(tagger, examples)} |")


def multilingual(corpora):
    """Score multi-ner, the choice of tagger by language, and en-ner on three types of name."""
    from recipes.multi_ner.corpora import FILES, gold

    test_sets = {language: gold(corpora, language, "test") for language in FILES}
    for name in "spanish", "dutch":
        test_sets[name] = test_set(corpora, name, THREE)
    taggers = [ner_app.load("multi-ner"), ner_app.load(), ner_app.load("en-ner")]
    print("| Test set | multi-ner | With no model named | en-ner |\n" + "|---" * 4 + "|")
    for name, examples in test_sets.items():
        raw = list(map(as_written, examples))
        scores = [f"{f1(tagger, raw, THREE):.1f}" for tagger in taggers]
        print(f"| {name} | {' | '.join(scores)} |", flush=True)


def speed(corpora):
    """On one core, in turns. BERT stops at its hidden states, short of what a tagger does."""
    import spacy
    import torch
    import transformers
    from peers import BATCH, typical_batches
    from prediction import median_rates

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
    torch.set_num_threads(1)
    name = "google-bert/bert-base-chinese"
    subwords = transformers.AutoTokenizer.from_pretrained(name)
    network = transformers.AutoModel.from_pretrained(name, dtype=torch.bfloat16).eval()

    @torch.inference_mode()
    def bert(texts):
        for first in range(0, len(texts), BATCH):
            network(**subwords(texts[first : first + BATCH], padding=True, return_tensors="pt"))

    def ours(model, texts):
        loaded = {"": ner_app.load(model), ", int8": ner_app.load(model, int8=True)}
        return {
            model + kind: (lambda some, one=one: list(one.pipe(some)), texts)
            for kind, one in loaded.items()
        }

    with gzip.open(corpora / "wikipedia_zh/train.txt.gz", "rt", encoding="utf-8") as lines:
        chinese = [line.strip() for line in lines if line.strip()][:600]
    cut = ner_app.load("zh-ner").tokenizer.sentences
    sentences = [t[s[0][0] : s[-1][1]] for t in chinese for s in cut(t) if len(s) < 200]
    systems = {**ours("zh-ner", chinese), name: (bert, typical_batches(sentences, 2))}
    _print_rates(median_rates(systems, 3, len), "characters")
    english, nlp = wikipedia_paragraphs(corpora, 1500), spacy.load("en_core_web_lg", enable=["ner"])
    systems = ours("en-entities", english) | ours("multi-ner", english)
    systems["spaCy en_core_web_lg"] = (
        lambda texts: list(nlp.pipe(texts, batch_size=64)),
        english[:256],
    )
    _print_rates(median_rates(systems, 3), "words")


def _print_rates(rates, unit):
    peer = list(rates.values())[-1]
    for name, rate in rates.items():
        print(f"| {name} | {rate:,.0f} {unit} a second | {rate / peer:.1f} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, stage, *rest = sys.argv[1:]
    stages = {"train": train, "chinese": chinese, "multilingual": multilingual, "speed": speed}
    stages[stage](Path(folder), *rest)
