"""Every published figure of speed and memory, each beside what it is compared with.

    python benchmarks/speed.py CORPORA_FOLDER [PART]... [--one-layer MODEL]

The parts are `peers`, `profile`, `cores`, `release` and `memory`, and each records one table. All
of them take under seven minutes, and need an idle Linux machine with two cores. `peers` needs
spaCy's `en_core_web_md`, and has a row for the model that `--one-layer` names, which this trains:

    ner-app train ner conll2003/train.txt --dev conll2003/dev.txt --layers 1 --out MODEL

Systems take turns, and a rate is all the work over all the time. Our models remember the vectors of
words, so each turn has new text.
"""

import argparse
import gzip
import os
import time
import warnings
from collections import Counter
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import results
import speed_commands
from measuring import wikipedia_paragraphs
from threadpoolctl import threadpool_limits

import ner_app
from ner_app.encoder.onnx_file import FLOAT, INT32, UINT8, Graph
from ner_app.runtime import sessions
from ner_app.runtime.texts import sentence_windows
from ner_app.text.tokenizer import Tokenizer

TURNS = 3
# A turn has this many paragraphs, which are about 40,000 words. The peers read a sample of them.
PARAGRAPHS = 800
SPACY_PARAGRAPHS = 128
TRANSFORMER_BATCHES = 2
LONE_SENTENCES = 300
PRECISIONS = {"float32": False, "int8": True}


def in_turns(texts):
    """Cut texts into a share for warming up, and one for each turn."""
    size = len(texts) // (TURNS + 1)
    return [texts[turn * size : (turn + 1) * size] for turn in range(TURNS + 1)]


def paragraph_turns(corpora, paragraphs=PARAGRAPHS):
    return in_turns(wikipedia_paragraphs(corpora, paragraphs * (TURNS + 1)))


def sentences_of(paragraphs):
    tokenizer = Tokenizer.build()
    return [
        paragraph[tokens[0][0] : tokens[-1][1]]
        for paragraph in paragraphs
        for tokens in tokenizer.sentences(paragraph)
    ]


def word_count(texts):
    return sum(len(text.split()) for text in texts)


def seconds_for(pipe, texts):
    start = time.perf_counter()
    for _ in pipe(texts):
        pass
    return time.perf_counter() - start


def rates(systems, size=word_count):
    """Return each system's words a second. A system is a `pipe`, and its texts `in_turns`."""
    words = Counter()
    seconds = Counter()
    for pipe, turns in systems.values():
        seconds_for(pipe, turns[0])
    for turn in range(1, TURNS + 1):
        for name, (pipe, turns) in systems.items():
            seconds[name] += seconds_for(pipe, turns[turn])
            words[name] += size(turns[turn])
    return {name: words[name] / seconds[name] for name in systems}


@contextmanager
def on_cores(count):
    """Hold this thread, and the threads and processes that it starts, to so many cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


# Words a second, beside other systems


@on_cores(1)
def beside_peers(given):
    import peers
    import spacy

    def transformer(name, turns):
        samples = [peers.typical_batches(texts, TRANSFORMER_BATCHES) for texts in turns[1:]]
        return peers.Transformer(name).pipe, [turns[0][:4], *samples]

    load = partial(ner_app.load, threads=1)
    paragraphs = paragraph_turns(given.corpora)
    pipes = {
        "Default tagger": load().pipe,
        "Default tagger, int8": load(int8=True).pipe,
        "en-ner": load("en-ner").pipe,
        "en-ner, int8": load("en-ner", int8=True).pipe,
    }
    if given.one_layer:
        pipes["One layer, int8"] = load(given.one_layer, int8=True).pipe
    pipes["en-entities"] = load("en-entities").pipe
    pipes["multi-ner"] = load("multi-ner").pipe
    pipes["Default tagger with sentiment"] = partial(load().pipe, sentiment=True)
    systems = {name: (pipe, paragraphs) for name, pipe in pipes.items()}
    nlp = spacy.load("en_core_web_md", enable=["ner"])
    samples = [texts[:SPACY_PARAGRAPHS] for texts in paragraphs]
    systems["spaCy"] = partial(nlp.pipe, batch_size=64), samples
    # Sentences pad less than paragraphs, so a transformer is quicker on them.
    systems["BERT"] = transformer(peers.BERT, list(map(sentences_of, paragraphs)))
    tagging = rates(systems)

    corpus = ner_app.read("sentiment", given.corpora / "sst2/train.txt")
    reviews = in_turns([example.text for example in corpus.examples])
    classifying = rates(
        {
            "en-sentiment": (load("en-sentiment").pipe, reviews),
            "en-sentiment, int8": (load("en-sentiment", int8=True).pipe, reviews),
            "DistilBERT": transformer(peers.DISTILBERT, reviews),
        }
    )

    with gzip.open(given.corpora / "wikipedia_zh/train.txt.gz", "rt", encoding="utf-8") as lines:
        chinese_texts = in_turns(list(islice(lines, 1000)))
    chinese = {"zh-ner (characters)": (load("zh-ner").pipe, chinese_texts)}
    characters = rates(chinese, size=lambda texts: sum(map(len, texts)))

    rows = [
        [name, round(rate), rate / tagging["BERT"], rate / tagging["spaCy"]]
        for name, rate in tagging.items()
    ]
    rows += [[name, round(rate), None, None] for name, rate in characters.items()]
    rows += [
        [name, round(rate), rate / classifying["DistilBERT"], None]
        for name, rate in classifying.items()
    ]
    results.record(
        "speed",
        ["System", "Words a second", "Times the transformer", "Times spaCy"],
        rows,
        ["en-ner", "en-entities", "multi-ner", "zh-ner", "en-sentiment", "en-entity-sentiment"],
        decimals={"Times spaCy": 2},
    )


# Where the default tagger's time goes


@contextmanager
def timing_onnx_runtime():
    """Yield a clock whose `seconds` run only while ONNX Runtime computes."""
    clock = SimpleNamespace(seconds=0.0)
    session_class = sessions.onnxruntime.InferenceSession
    run = session_class.run

    def timed_run(*arguments):
        start = time.perf_counter()
        answer = run(*arguments)
        clock.seconds += time.perf_counter() - start
        return answer

    with patch.object(session_class, "run", timed_run):
        yield clock


def peak_rate(int8):
    """Return the operations a second of a large matrix product, at the best of 20 tries."""
    size = 768
    graph = Graph()
    rows = graph.input("rows", UINT8 if int8 else FLOAT, size, size)
    matrix = np.ones((size, size), np.int8 if int8 else np.float32)
    product = graph("MatMulInteger" if int8 else "MatMul", rows, matrix)
    kind = INT32 if int8 else FLOAT
    session = sessions.session(graph.finish(product, "product", size, size, kind=kind))
    inputs = {"rows": np.ones((size, size), np.uint8 if int8 else np.float32)}
    return 2 * size**3 / min(seconds_for(partial(session.run, None), inputs) for _ in range(20))


def recurrent_rate(tagger, texts):
    """Return the useful operations a second of a bidirectional LSTM tagger's recurrent layers.

    The time includes their gates, their padding and the head. The first layer's input product
    counts once for each distinct word, since that is how often it is done.
    """
    settings = tagger.settings
    tokens = tagger.tokenizer.split(texts)
    windows = sentence_windows(tokens)
    tagger.window_scorer(tokens.words, windows)  # This leaves the words' vectors in the cache.
    with timing_onnx_runtime() as clock:
        tagger.window_scorer(tokens.words, windows).map(lambda rows, scores: None)

    # Each input of a layer is multiplied and added, for four gates in two directions.
    operations_an_input = 2 * 4 * 2 * settings.units
    inputs_a_token = settings.layers * settings.units + (settings.layers - 1) * 2 * settings.units
    inputs = len(tokens.words) * inputs_a_token + len(set(tokens.words)) * settings.input_units
    return operations_an_input * inputs / clock.seconds


@on_cores(1)
def profile(given):
    paragraphs = paragraph_turns(given.corpora)
    sentences = list(map(sentences_of, paragraphs))
    lone_sentences = [texts[:LONE_SENTENCES] for texts in sentences]
    rows = []
    for precision, int8 in PRECISIONS.items():
        load = partial(ner_app.load, threads=1, int8=int8)
        tagger = load()
        seconds_for(tagger.pipe, paragraphs[0])
        with timing_onnx_runtime() as clock:
            seconds = sum(seconds_for(tagger.pipe, texts) for texts in paragraphs[1:])
        outside = 100 * (1 - clock.seconds / seconds)

        rate = np.mean([recurrent_rate(tagger["en-ner"], texts) for texts in paragraphs[1:]])
        peak = peak_rate(int8)

        # Both taggers warm up on the same text, so that their caches start alike.
        lone_tagger = load()
        seconds_for(lone_tagger.pipe, sentences[0])
        systems = {
            "alone": (partial(map, lone_tagger), lone_sentences),
            "in a batch": (load().pipe, sentences),
        }
        found = rates(systems)
        words_a_sentence = word_count(sentences[1]) / len(sentences[1])
        milliseconds = 1000 * words_a_sentence / found["alone"]
        ratio = found["in a batch"] / found["alone"]
        rows.append([precision, outside, peak / 1e9, 100 * rate / peak, milliseconds, ratio])
    columns = [
        "Default tagger",
        "Outside ONNX Runtime (%)",
        "Peak, billions of operations a second",
        "Recurrent layers (% of the peak)",
        "One sentence a call (ms)",
        "Times its share of a batch",
    ]
    results.record("speed-profile", columns, rows, ["en-ner"])


# The second core


def second_core(given):
    def held_to(cores, pipe, texts):
        with on_cores(cores):
            yield from pipe(texts)

    paragraphs = paragraph_turns(given.corpora, 3 * PARAGRAPHS)
    paragraphs[0] = paragraphs[0][:PARAGRAPHS]
    systems = {
        cores: (partial(held_to, cores, ner_app.load(threads=cores).pipe), paragraphs)
        for cores in (1, 2)
    }
    found = rates(systems)
    results.record(
        "speed-cores",
        ["System", "One core, words a second", "Two cores, words a second", "Times"],
        [["Default tagger", round(found[1]), round(found[2]), found[2] / found[1]]],
        ["en-ner"],
        decimals={"Times": 2},
    )


# The commands


@on_cores(2)
def beside_release(given):
    sentences = in_turns(sentences_of(wikipedia_paragraphs(given.corpora, 8000)))
    training_data = given.corpora / "conll2003/train.txt"
    with speed_commands.both_versions() as versions:
        figures = {
            "First answer of `tag`, seconds": speed_commands.first_answers(versions),
            "`serve`, requests a second": speed_commands.request_rates(versions, sentences),
            "`train ner`, tokens a second": speed_commands.training_rates(versions, training_data),
        }
    rows = []
    for name, (before, now) in figures.items():
        shown = [round(figure) if figure >= 100 else figure for figure in (before, now)]
        rows.append([name, *shown, now / before])
    columns = ["On two cores", f"Commit {speed_commands.RELEASE}", "Now", "Times"]
    results.record(
        "speed-release", columns, rows, ["en-ner", "en-encoder"], dict.fromkeys(columns, 2)
    )


@on_cores(2)
def memory(given):
    command = speed_commands.Version(results.ROOT)
    rows = []
    for characters in 1_000_000, 10_000_000:
        with gzip.open(given.corpora / "wikipedia_en/train.txt.gz", "rt", encoding="utf-8") as file:
            megabytes = speed_commands.peak_megabytes(command, file.read(characters))
        rows.append([f"{characters:,} characters", round(megabytes)])
    results.record(
        "speed-memory", ["Input of `tag --model en-ner`", "Peak memory (MB)"], rows, ["en-ner"]
    )


PARTS = {
    "peers": beside_peers,
    "profile": profile,
    "cores": second_core,
    "release": beside_release,
    "memory": memory,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--one-layer", type=Path, metavar="MODEL")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    warnings.simplefilter("ignore")
    threadpool_limits(1)  # NumPy's own threads began before `on_cores` could hold them.
    for name in given.parts or PARTS:
        PARTS[name](given)


if __name__ == "__main__":
    main()
