"""Installing: from a clone, from the lock, and on the systems that the README names."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def test_the_list_for_prediction_holds_all_that_its_libraries_need():
    lines = (ROOT / "requirements-predict.txt").read_text().splitlines()
    listed = [Requirement(line) for line in lines if line[:1].isalpha()]
    names = {canonicalize_name(package.name) for package in listed}
    assert "onnxruntime" in names and "tensorflow" not in names

    def applies(requirement):
        return not requirement.marker or requirement.marker.evaluate({"extra": ""})

    for package in filter(applies, listed):
        needs = filter(applies, map(Requirement, requires(package.name) or []))
        assert {canonicalize_name(need.name) for need in needs} <= names, package.name


@pytest.fixture(scope="module")
def without_tensorflow(tmp_path_factory):
    """A folder with the samples, and an environment `env` made by the manual's one command."""
    folder = tmp_path_factory.mktemp("light")
    shutil.copytree(ROOT / "samples", folder, dirs_exist_ok=True)
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    page = (ROOT / "docs/export.md").read_text("utf-8")
    (arguments,) = re.findall(r"^\$ pip (install .*)", page, re.M)
    subprocess.run([folder / "env/bin/pip", *arguments.split()], cwd=ROOT, check=True)
    assert list(folder.glob("env/lib/*/site-packages/ner_app/models/en-vectors.safetensors"))
    assert not list(folder.glob("env/lib/*/site-packages/tensorflow"))
    return folder


def run_in(folder, line):
    command = [folder / "env/bin/ner-app", *shlex.split(line)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


# Each command is paired with something that it must print. Later ones read what earlier ones wrote.
WORK_WITHOUT_TENSORFLOW = {
    "--help": "redact",
    "models": "en-ner",
    "tag 'Amina Yusuf flew.' --rules rules.csv --int8": "[Amina Yusuf](PER",
    "classify 'A wonderful film.' --explain": "positive",
    "classify --input sentiment/dev.csv --output reviews.xlsx": "",
    "redact --input reviews.xlsx --output redacted.xlsx": "",
    "redact --input page.html": "<p>[PER] flew.</p>",
    "redact 'Amina Yusuf has 020 7946 0958.' --mapping people.json": "[PER_1] has [PHONE_1].",
    "restore 'Ask [PER_1].' --mapping people.json": "Ask Amina Yusuf.",
    "convert ner ner/dev.conll": '"entities"',
}


@pytest.mark.slow
def test_the_install_without_tensorflow_predicts_and_redacts(without_tensorflow):
    (without_tensorflow / "page.html").write_text(
        "<html><body><p>Amina Yusuf flew.</p></body></html>"
    )
    for line, expected in WORK_WITHOUT_TENSORFLOW.items():
        result = run_in(without_tensorflow, line)
        assert result.returncode == 0, result.stderr
        assert expected in result.stdout


@pytest.mark.slow
def test_the_install_without_tensorflow_serves(without_tensorflow):
    command = [without_tensorflow / "env/bin/ner-app", "serve", "en-ner", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(word for word in server.stderr.readline().split() if "://" in word)
            body = json.dumps({"texts": ["Amina Yusuf flew."]}).encode()
            request = Request(f"{address}/redact", body, {"Content-Type": "application/json"})
            (result,) = json.load(urlopen(request, timeout=60))["results"]
        finally:
            server.terminate()
    assert result["text"] == "[PER] flew."


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "train ner ner/dev.conll --out model",
        "sweep ner ner/dev.conll --out sweep --vary cell=gru,lstm",
        "distill ner lm/train.txt --teacher en-ner --out student",
        "evaluate en-ner ner/dev.conll",
        "export en-ner --out saved",
        "diagnose en-ner",
        "label ner lm/train.txt --types FOOD --out labelling --port 0",
        "convert ner ner/dev.conll --to datasets --output saved-dataset",
    ],
    ids=lambda line: line.split()[0],
)
def test_a_command_that_needs_more_says_so_in_one_line(without_tensorflow, line):
    result = run_in(without_tensorflow, line)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert re.match(r"error: This needs .*`pip install \.`", result.stderr.splitlines()[-1])


PYTHONS = ["3.11", "3.12", "3.13", "3.14"]
PLATFORMS = [
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
]


@pytest.mark.slow
@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("python", PYTHONS)
def test_the_lock_resolves_to_wheels(platform, python):
    # With the project beside it, a lock that no longer fits the project's needs fails too.
    command = [sys.executable, "-m", "uv", "pip", "compile", "requirements.lock", "pyproject.toml"]
    command += ["--system-certs", "--python-platform", platform, "--python-version", python]
    # Without our own overrides, the wheels' real needs decide, as they do for pip.
    command += ["--no-config", "--no-python-downloads"]
    command += ["--only-binary", ":all:", "--no-binary", "seqeval"]  # It is plain Python.
    environment = {**os.environ, "MACOSX_DEPLOYMENT_TARGET": "14.0"}
    resolved = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    pin = re.compile(r"^[\w.-]+==\S+", re.MULTILINE)
    locked = pin.findall((ROOT / "requirements.lock").read_text())
    assert "tensorflow==" in resolved and set(pin.findall(resolved)) <= set(locked)


def test_git_for_windows_checks_out_a_shipped_model_unchanged(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a clone")
    files = sorted(path.relative_to(ROOT) for path in (ROOT / "models/en-ner").glob("*.json"))
    command = ["git", "-c", "core.autocrlf=true", "checkout-index", f"--prefix={tmp_path}/", *files]
    subprocess.run(command, cwd=ROOT, check=True)
    assert files
    for file in files:
        assert b"\r" not in (tmp_path / file).read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(("python", "source"), [("python3.11", "git"), ("python3.13", "wheel")])
def test_an_install_tags_trains_and_exports(python, source, tmp_path):
    # pyenv puts a stand-in on the path even for a version that is switched off.
    if not shutil.which(python) or subprocess.run([python, "-V"]).returncode:
        pytest.skip(f"{python} does not run from the path")

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    uv = (sys.executable, "-m", "uv", "--system-certs")
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(*uv, "build", "--wheel", ROOT, "--out-dir", tmp_path)
        package = next(tmp_path.glob("*.whl"))
    run(*uv, "venv", "--python", shutil.which(python), "env")
    run(*uv, "pip", "install", "--python", "env/bin/python", package)
    command = tmp_path / "env/bin/ner-app"
    assert "[Amina Yusuf](PER" in run(command, "tag", "Amina Yusuf flew.").stdout
    trained = run(
        command, "train", "ner", ROOT / "samples/ner/dev.conll", "--out", "m", "--epochs", "1"
    )
    exported = run(command, "export", "m", "--out", "saved")
    assert (tmp_path / "saved/saved_model.pb").is_file()
    assert "tensorflow" not in trained.stderr.lower() and not exported.stderr


COLAB = {"tensorflow": "2.19.0", "keras": "3.10.0", "datasets": "4.0.0"}


@pytest.mark.slow
@pytest.mark.parametrize("versions", ["lowest-direct", "highest"])
def test_everything_runs_on_the_oldest_and_the_newest_versions_allowed(versions, tmp_path):
    python = tmp_path / "env/bin/python"
    is_oldest = versions != "highest"

    def uv(*arguments):
        command = [sys.executable, "-m", "uv", "--system-certs", *map(str, arguments)]
        return subprocess.check_output(command, cwd=ROOT, text=True)

    uv("venv", "--python", sys.executable, tmp_path / "env")
    if is_oldest:
        uv("pip", "install", "--python", python, "--resolution", versions, "-r", "pyproject.toml")
    # As in a notebook that already has them, installing must leave the versions as they are.
    uv(
        "pip",
        "install",
        "--python",
        python,
        "-e",
        ".",
        "pytest",
        "hypothesis",
        "nbclient",
        "ipykernel",
    )
    installed = dict(re.findall(r"^(\S+)==(\S+)", uv("pip", "freeze", "--python", python), re.M))
    assert ({name: installed[name] for name in COLAB} == COLAB) == is_oldest

    tests = [
        "test_every_command.py",
        "store/test_hub.py",
        "training/test_callbacks.py",
        "formats/test_classes.py",  # It has the legacy encodings that chardet must name.
    ]
    if is_oldest:
        tests.append("test_notebooks.py")
    path = f"{python.parent}{os.pathsep}{os.environ['PATH']}"  # where a notebook finds its kernel
    command = [python, "-m", "pytest", "-m", "", *(f"tests/{name}" for name in tests)]
    subprocess.run(command, cwd=ROOT, env={**os.environ, "PATH": path}, check=True)
