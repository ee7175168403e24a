"""Every command and optional path, once. `test_install.py` runs this on other sets of versions."""

import json
import subprocess
import sys
import urllib.request

import numpy as np
import pandas
import pytest
from safetensors.numpy import save_file
from support import SAMPLES, run

from ner_app import cli

pytestmark = pytest.mark.slow
# `serve` is tested below, `label` in tests/labelling, and `push` in tests/store/test_hub.py.
COMMANDS = """
convert ner ner/dev.conll --to datasets --output saved-dataset
convert sentiment sentiment/dev.csv --output reviews.xlsx
inspect ner saved-dataset
train ner saved-dataset --out tagger --vectors encoder --tensorboard board QUICK
train ner ner/test.conll --out adapted --from tagger --epochs 1
train sentiment reviews.parquet --out classifier --dev reviews.xlsx --cell gru QUICK
train lm lm/train.txt --out language QUICK
train seq2seq seq2seq/test.tsv --out dates QUICK
sweep sentiment reviews.xlsx --out sweep --seeds 1 --vary cell=rnn QUICK
distill ner lm/train.txt --teacher en-ner --gold ner/dev.conll --out student QUICK
evaluate tagger ner/test.conll --report report.html --against adapted --int8
tag --input reviews.xlsx --output tagged.xlsx --rules rules.csv
redact --input reviews.parquet --output redacted.csv
redact amina@example.org --mapping mapping.json
restore [EMAIL_1] --mapping mapping.json
classify --model classifier --explain Fine --format html
generate language
generate dates 1989
score language Pears
diagnose tagger
audit en-ner ner/dev.conll
suggest en-sentiment --input reviews.xlsx
models
export tagger --out tagger-saved
export tagger --out tagger.onnx --format onnx
export tagger --out tagger.keras --format keras
export classifier --out classifier-saved
export classifier --out classifier.keras --format keras
export language --out lm-saved
export dates --out dates-saved
"""


def test_every_command_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in filter(lambda path: path.is_dir(), SAMPLES.iterdir()):
        (tmp_path / folder.name).symlink_to(folder)
    pandas.read_csv("sentiment/dev.csv").to_parquet("reviews.parquet")
    (tmp_path / "rules.csv").write_text("pattern,label,kind\nmeal,FOOD,phrase\n[0-9]+,N,regex\n")
    (encoder := tmp_path / "encoder").mkdir()
    pieces = ["[UNK]", "[CLS]", "[SEP]", *"abcde", *(f"##{letter}" for letter in "abcde")]
    (encoder / "vocab.txt").write_text("\n".join(pieces))
    table = np.random.default_rng(0).normal(size=(len(pieces), 4)).astype("f4")
    save_file({"embeddings.word_embeddings.weight": table}, encoder / "model.safetensors")

    lines = COMMANDS.replace("QUICK", "--epochs 1 --layers 1 --units 8").strip().splitlines()
    assert {line.split()[0] for line in lines} == cli._COMMANDS.keys() - {"serve", "label", "push"}
    for line in lines:
        run(*line.split())


def test_the_server_answers():
    command = [sys.executable, "-m", "ner_app.cli", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(word for word in server.stderr.readline().split() if "://" in word)
            body = json.dumps({"texts": ["Amina Yusuf flew."]}).encode()
            asked = urllib.request.Request(
                f"{address}/tag", body, {"Content-Type": "application/json"}
            )
            (result,) = json.load(urllib.request.urlopen(asked, timeout=60))["results"]
        finally:
            server.terminate()
    assert result["entities"][0]["text"] == "Amina Yusuf"
