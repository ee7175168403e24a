"""What the page for labelling gains by choosing its texts, when gold labels answer it.

    python benchmarks/labelling.py CORPORA_FOLDER [SEEDS]

It compares 300 answers on the page, of which 250 train, with 300 random texts that all train.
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
from pathlib import Path
from statistics import mean

import results

import ner_app
from ner_app.labelling.learner import Learner
from ner_app.runtime.predictor import runnable
from ner_app.system import start_tensorflow
from ner_app.tasks import get_task

# Each has the file of the pool, and that of the test set. With none, the first file is split.
CORPORA = {
    "WNUT-17": ("wnut17/train.conll", "wnut17/test.conll"),
    "EWT": ("uner_en_ewt/train.iob2", "uner_en_ewt/test.iob2"),
    "Few-NERD, 17 types": ("fewnerd_part/big_test*", None),
}
# The answers pause at these counts until the model has caught up. A person gives it more rounds.
PAUSES = 40, 110, 200, 300
SPLIT_TEST_TEXTS = 2000
# Each seed's pool is a random sample of this fraction of the corpus.
POOL_FRACTION = 0.8
RANDOM_MODELS_A_SEED = 2


class Page:
    """Does what the page's script does, for a user who knows the gold labels."""

    def __init__(self, process, examples):
        self._gold = {example.text: example.spans for example in reversed(examples)}
        first_line = process.stderr.readline()
        self._address, self._token = re.search(r"//(\S+)/#token=(\S+)", first_line).groups()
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
        """Answer the text, and fetch the next one."""
        text = self.view["text"]
        self.words += len(text.split())
        marks = [span._asdict() for span in self._gold.get(text, [])]
        self.ask("answer", {"key": self.view["key"], "marks": marks})
        self.view = self.ask("next", {"tab": "only"})["view"]

    def wait_for_training(self):
        while (summary := self.ask("summary"))["training"] != "idle":
            time.sleep(0.5)
        assert not summary["failure"], summary["failure"]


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
    corpus = ner_app.read("ner", next(corpora.glob(pattern)))
    distinct = {example.text: replace(example, tokens=None) for example in corpus.examples}
    return replace(corpus, examples=list(distinct.values()))


def on_the_page(pool, test):
    """Return the test F1 of the page's model, and the number of words that were labelled."""
    texts = [example.text for example in pool]
    with tempfile.TemporaryDirectory() as name, labelling(texts, pool, Path(name)) as page:
        for count in range(1, PAUSES[-1] + 1):
            page.answer()
            if count in PAUSES:
                page.wait_for_training()
        return 100 * ner_app.evaluate(Path(name, "out/model"), test).f1, page.words


def at_random(learner, corpus, chosen, test):
    """Return the same for a model that learns from these texts, on the page's schedule."""
    model = runnable(learner.train(replace(corpus, examples=chosen)))
    words = sum(len(example.text.split()) for example in chosen)
    return 100 * ner_app.evaluate(model, test).f1, words


def compare(corpora, pool_file, test_file, seeds):
    """Return the figures of one corpus's row."""
    corpus = raw_corpus(corpora, pool_file)
    examples = corpus.examples
    if test_file:
        test = raw_corpus(corpora, test_file).examples
    else:
        random.Random(0).shuffle(examples)
        test, examples = examples[:SPLIT_TEST_TEXTS], examples[SPLIT_TEST_TEXTS:]

    learner = Learner(get_task("ner"), [example.text for example in examples], None)
    page_runs, random_runs = [], []
    for seed in range(seeds):
        rng = random.Random(seed)
        pool = rng.sample(examples, int(POOL_FRACTION * len(examples)))
        page_runs.append(on_the_page(pool, test))
        for _ in range(RANDOM_MODELS_A_SEED):
            random_runs.append(at_random(learner, corpus, rng.sample(pool, PAUSES[-1]), test))

    page_scores, page_words = zip(*page_runs, strict=True)
    random_scores, random_words = zip(*random_runs, strict=True)
    return page_scores, mean(random_scores), round(mean(page_words)), round(mean(random_words))


def main(corpora, seeds="3"):
    start_tensorflow()
    rows = [[name, *compare(Path(corpora), *files, int(seeds))] for name, files in CORPORA.items()]
    columns = ["Corpus", "F1 on the page", "F1 at random", "Words on the page", "Words at random"]
    results.record("labelling", columns, rows, models=["en-encoder"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
