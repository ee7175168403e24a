"""The page for labelling, driven through its routes with answers from gold data.

    python benchmarks/labelling.py CORPORA_FOLDER accuracy [SEEDS] [CORPUS]...
    python benchmarks/labelling.py CORPORA_FOLDER speed

`speed` needs Linux, where it reads the processes' memory.
"""

import json
import random
import re
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from statistics import mean, median

import ner_app
from ner_app.api.loading import read
from ner_app.labelling.learner import Learner
from ner_app.runtime.predictor import runnable
from ner_app.system import start_tensorflow
from ner_app.tasks import get_task

# Each has the file of the pool, and that of the test set. With none, the first file is split.
CORPORA = {
    "wnut17": ("wnut17/train.conll", "wnut17/test.conll"),
    "ewt": ("uner_en_ewt/train.iob2", "uner_en_ewt/test.iob2"),
    "few-nerd": ("fewnerd_part/big_test*", None),
}
# The answers pause at these counts until the model has caught up. A person gives it more rounds.
PAUSES = 40, 110, 200, 300
SPLIT_TEST_TEXTS = 2000
# Each seed's pool is a random sample of this fraction of the corpus.
POOL_FRACTION = 0.8
RANDOM_MODELS_A_SEED = 2
POOL_SIZES = 10_000, 100_000
SECONDS_A_TEXT = 1.2


class Page:
    """Does what the page's script does, for a user who knows the gold labels."""

    def __init__(self, process, examples):
        self.process = process
        self._gold = {example.text: example.spans for example in reversed(examples)}
        address, self._token = re.search(
            r"//(\S+)/#token=(\S+)", process.stderr.readline()
        ).groups()
        self._address = address
        self.view = self.ask("next", {"tab": "only"})["view"]
        self.words = 0

    def ask(self, route, body=None):
        connection = HTTPConnection(self._address)
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        content = body and json.dumps(body)
        connection.request("POST" if body else "GET", f"/api/{route}", content, headers)
        reply = connection.getresponse()
        answer = json.load(reply)
        assert reply.status == 200, answer
        return answer

    def answer(self):
        """Answer the text, and return the seconds until the next one has come."""
        text = self.view["text"]
        self.words += len(text.split())
        marks = [span._asdict() for span in self._gold.get(text, [])]
        started = time.perf_counter()
        self.ask("answer", {"key": self.view["key"], "marks": marks})
        self.view = self.ask("next", {"tab": "only"})["view"]
        return time.perf_counter() - started

    def wait_for(self, state):
        while (summary := self.ask("summary"))["training"] != state:
            time.sleep(0.5)
        assert not summary["failure"], summary["failure"]
        return summary


@contextmanager
def labelling(texts, examples, folder):
    (folder / "texts.txt").write_text("".join(f"{text}\n" for text in texts), "utf-8")
    types = sorted({span.label for example in examples for span in example.spans})
    command = [sys.executable, "-m", "ner_app.cli", "label", "ner", folder / "texts.txt"]
    command += ["--data-format", "text", "--types", ",".join(types)]
    command += ["--out", folder / "out", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Page(process, examples)
        finally:
            process.terminate()


def raw_corpus(corpora, pattern):
    """A corpus as raw text, which is what the page is given."""
    corpus = read("ner", next(corpora.glob(pattern)))
    distinct = {example.text: replace(example, tokens=None) for example in corpus.examples}
    return replace(corpus, examples=list(distinct.values()))


def accuracy(corpora, seeds="3", *names):
    """Compare 300 answers on the page, of which 250 train, with 300 random texts that all train."""
    start_tensorflow()
    for name in names or CORPORA:
        pool_file, test_file = CORPORA[name]
        corpus = raw_corpus(corpora, pool_file)
        examples = corpus.examples
        if test_file:
            test = raw_corpus(corpora, test_file).examples
        else:
            random.Random(0).shuffle(examples)
            test, examples = examples[:SPLIT_TEST_TEXTS], examples[SPLIT_TEST_TEXTS:]

        learner = Learner(get_task("ner"), [example.text for example in examples], None)
        page_scores, page_words, random_scores, random_words = [], [], [], []
        for seed in range(int(seeds)):
            rng = random.Random(seed)
            pool = rng.sample(examples, int(POOL_FRACTION * len(examples)))
            score, words = on_the_page(pool, test)
            page_scores.append(score)
            page_words.append(words)
            for _ in range(RANDOM_MODELS_A_SEED):
                chosen = rng.sample(pool, PAUSES[-1])
                model = runnable(learner.train(replace(corpus, examples=chosen)))
                random_scores.append(100 * ner_app.evaluate(model, test).f1)
                random_words.append(sum(len(example.text.split()) for example in chosen))
        print(
            f"{name}: F1 {mean(page_scores):.1f} on the page ({mean(page_words):,.0f} words), "
            f"{mean(random_scores):.1f} at random ({mean(random_words):,.0f} words); each run:",
            *(f"{score:.1f}" for score in [*page_scores, *random_scores]),
            flush=True,
        )


def on_the_page(pool, test):
    """Return the test F1 of the page's model, and the number of words that were labelled."""
    texts = [example.text for example in pool]
    with tempfile.TemporaryDirectory() as name, labelling(texts, pool, Path(name)) as page:
        for count in range(1, PAUSES[-1] + 1):
            page.answer()
            if count in PAUSES:
                summary = page.wait_for("idle")
        print("  The page's own score:", summary["curve"][-1], flush=True)
        return 100 * ner_app.evaluate(Path(name, "out/model"), test).f1, page.words


def megabytes(process_id):
    """The peak resident memory of a process."""
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 976.6


def children(process_id):
    lists = Path(f"/proc/{process_id}/task").glob("*/children")
    return [child for path in lists for child in path.read_text().split()]


def speed(corpora):
    """Time the rounds at 300 labels, and the next text while they run, with the largest pool."""
    examples = raw_corpus(corpora, "conll2003/train.txt").examples
    # The pool is filled up with copies of the sentences, each with another number at its end.
    copies = (
        replace(example, text=f"{example.text} {number}")
        for number in range(100)
        for example in examples
    )
    examples = list(islice(copies, max(POOL_SIZES)))
    for size in POOL_SIZES:
        texts = [example.text for example in examples[:size]]
        with tempfile.TemporaryDirectory() as name:
            started = time.perf_counter()
            with labelling(texts, examples, Path(name)) as page:
                print(f"{size:,} texts: the first after {time.perf_counter() - started:.1f} s")
                for _ in range(PAUSES[-1]):
                    page.answer()
                server = page.process.pid
                print(f"  The server has {megabytes(server):.0f} MB.", flush=True)
                if size == max(POOL_SIZES):
                    time_rounds(page)
                    print(f"  The child has {max(map(megabytes, children(server))):.0f} MB.")


def time_rounds(page):
    """Go on answering through two rounds."""
    delays = []
    seconds = 0
    for what in "The first round, which imports TensorFlow and compiles,", "The second round":
        earlier_seconds = seconds
        while (seconds := page.ask("summary")["round_seconds"]) == earlier_seconds:
            page.wait_for("training")
            delays.append(1000 * page.answer())
            time.sleep(SECONDS_A_TEXT)
        print(f"  {what} took {seconds:.1f} s.", flush=True)
    print(
        f"  Meanwhile, the next text took {median(delays):.0f} ms at the median of {len(delays)}, "
        f"and {max(delays):.0f} ms at most."
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, part, *rest = sys.argv[1:]
    {"accuracy": accuracy, "speed": speed}[part](Path(folder), *rest)
