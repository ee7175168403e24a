import json
import re
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest


@pytest.fixture
def saved(tmp_path):
    """Reads the records that a file of the folder has now."""

    def read(name="labels.jsonl"):
        path = tmp_path / "out" / name
        return list(map(json.loads, path.read_bytes().splitlines())) if path.exists() else []

    return read


@pytest.fixture
def labelling(tmp_path):
    """Starts `ner-app label` on these texts, on a free port of this machine."""

    def start(task, texts, *arguments, port=0):
        (tmp_path / "texts.txt").write_text("\n".join(texts), "utf-8")
        command = [sys.executable, "-m", "ner_app.cli", "label", task, tmp_path / "texts.txt"]
        command += ["--out", tmp_path / "out", "--port", str(port), *arguments]
        process = cleanup.enter_context(
            subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        )
        cleanup.callback(process.kill)
        line = process.stderr.readline()
        url = re.search(r"(http://\S+:(\d+)/)#token=(\S+)", line)
        assert url, line
        return SimpleNamespace(
            url=url[0], origin=url[1], port=url[2], token=url[3], process=process
        )

    with ExitStack() as cleanup:
        yield start
