"""What speed.py measures of whole commands: start-up, the server, training and memory."""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import mean

from results import ROOT

RELEASE = "8fea22a"
STARTS = 5
CLIENTS = 32
REQUESTS_A_TURN = 2000
TRAINING_SENTENCES = 3000


class Version:
    """The `ner-app` command of the code in one folder, with that folder's models."""

    def __init__(self, folder):
        self._folder = folder
        # The command chooses its own numbers of threads, and keeps its compiled modules.
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if not name.endswith(("_THREADS", "DONTWRITEBYTECODE"))
        }
        # The release does not turn ONNX Runtime's telemetry off by itself.
        self._environment["ORT_DISABLE_TELEMETRY"] = "1"

    def start(self, *arguments):
        # With `-m`, Python looks for the package in the working folder first.
        return subprocess.Popen(
            [sys.executable, "-m", "ner_app.cli", *map(str, arguments)],
            cwd=self._folder,
            env=self._environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def seconds(self, *arguments):
        """Run a command to its end, and return the time that it took."""
        start = time.perf_counter()
        _wait_for(self.start(*arguments))
        return time.perf_counter() - start


def _wait_for(process):
    _, messages = process.communicate()
    if process.returncode:
        sys.exit(messages)


@contextmanager
def both_versions():
    """Yield the release, which is taken from git's history, and then today's code."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(
            ["git", "archive", RELEASE, "ner_app", "models"], cwd=ROOT
        )
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield [Version(folder), Version(ROOT)]


def _means_after_warming_up(turns):
    """Take a figure of each version for each turn, and return each version's mean."""
    return [mean(figures) for figures in zip(*turns[1:], strict=True)]


def first_answers(versions):
    """Return each version's seconds for tagging one sentence, from the start to the exit."""
    arguments = "tag", "Teddy Roosevelt was a great President."
    turns = [[version.seconds(*arguments) for version in versions] for _ in range(STARTS + 1)]
    return _means_after_warming_up(turns)


def request_rates(versions, sentences_by_turn):
    """Return each version's answers a second to `POST /tag`, with a new sentence in each."""
    with ExitStack() as stack:
        ports = [stack.enter_context(_serving(version)) for version in versions]
        turns = [
            [asyncio.run(_request_rate(port, sentences[:REQUESTS_A_TURN])) for port in ports]
            for sentences in sentences_by_turn
        ]
    return _means_after_warming_up(turns)


@contextmanager
def _serving(version):
    """Yield the port of a server with the default models."""
    with version.start("serve", "--port", 0) as process:
        try:
            yield int(re.search(r"http://127.0.0.1:(\d+)", process.stderr.readline())[1])
        finally:
            process.terminate()


async def _request_rate(port, sentences):
    """Send the sentences from several clients, each of which waits for its answer.

    The clients share the server's cores, so they speak HTTP directly, which costs least.
    """
    unsent = iter(sentences)

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for sentence in unsent:
            body = json.dumps({"texts": [sentence]})
            headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}"
            writer.write(
                f"POST /tag HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n{body}".encode()
            )
            reply_headers = await reader.readuntil(b"\r\n\r\n")
            length = int(re.search(rb"content-length: (\d+)", reply_headers)[1])
            [record] = json.loads(await reader.readexactly(length))["results"]
            assert record["text"] == sentence
        writer.close()

    start = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return len(sentences) / (time.perf_counter() - start)


def training_rates(versions, conll_file):
    """Return each version's tokens a second, in the batches that all of CoNLL-2003 would get.

    The first epoch includes tracing the graph, so the figure is the second's.
    """
    sentences = conll_file.read_text("utf-8").split("\n\n")
    found = []
    with tempfile.TemporaryDirectory() as folder:
        data, dev, out = (Path(folder, name) for name in ("train.conll", "dev.conll", "model"))
        data.write_text("\n\n".join(sentences[:TRAINING_SENTENCES]), "utf-8")
        dev.write_text("\n\n".join(sentences[-100:]), "utf-8")
        for version in versions:
            options = "--epochs", 2, "--batch-size", 64, "--out", out, "--overwrite"
            version.seconds("train", "ner", data, "--dev", dev, *options)
            history = json.loads((out / "history.json").read_bytes())
            found.append(history[-1]["tokens_per_second"])
    return found


def peak_megabytes(version, text):
    """Return the most memory that `tag` holds while one model reads a file of this text.

    The figure that `wait4` gives would include this process's own memory at the fork.
    """
    kibibytes = 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.txt")
        path.write_text(text, "utf-8")
        process = version.start("tag", "--model", "en-ner", "--input", path, "--format", "jsonl")
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if high_water_mark := re.search(r"VmHWM:\s*(\d+)", status):
                kibibytes = int(high_water_mark[1])
            time.sleep(0.05)
        _wait_for(process)
    return kibibytes * 1024 / 1e6
