import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_documented_install_predicts_without_tensorflow(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    page = (ROOT / "docs/export.md").read_text("utf-8")
    for line in re.findall(r"^\$ pip (install .*)", page, re.M):
        subprocess.run([tmp_path / "bin/pip", *line.split()], cwd=ROOT, check=True)
    assert list(tmp_path.glob("lib/*/site-packages/ner_app/models/en-vectors.safetensors"))

    def run(*arguments):
        command = [tmp_path / "bin/ner-app", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    model = ROOT / "tests/store/format-1/ner"
    assert "[Amina Yusuf](PER" in run("tag", "--model", model, "Amina Yusuf flew.").stdout
    assert run("classify", "A wonderful film.").stdout.startswith("positive")
    refused = run("evaluate", model, ROOT / "samples/ner/dev.conll")
    assert refused.stderr.startswith("error: This needs seqeval")
