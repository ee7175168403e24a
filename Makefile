PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
DEMO := runs/demo
NOTEBOOKS ?= notebooks/*.ipynb
# For code that imports TensorFlow itself, which otherwise opens with a screen of notices.
QUIET := TF_CPP_MIN_LOG_LEVEL=3 TF_ENABLE_ONEDNN_OPTS=0
# The tests' matrices are tiny, so more threads would only spin on the other worker's core.
ONE_THREAD := TF_NUM_INTRAOP_THREADS=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: demo install lint test test-slow lessons notebooks tables lock

demo: $(INSTALLED)
	$(BIN)/ner-app tag \
		'He said, "Teddy Roosevelt was a great President!"' 'He said, "Teddy bears are on sale!"'
	$(BIN)/ner-app classify 'Slow, but worth it.' 'It was not good.' 'The meeting is on Tuesday.'
	$(BIN)/ner-app train ner samples/ner/train.conll --dev samples/ner/dev.conll \
		--out $(DEMO)/tagger --overwrite
	$(BIN)/ner-app evaluate $(DEMO)/tagger samples/ner/test.conll
	$(BIN)/ner-app export $(DEMO)/tagger --format savedmodel --out $(DEMO)/saved-model --overwrite
	$(QUIET) $(BIN)/python examples/call_saved_model.py $(DEMO)/saved-model \
		'Amina Yusuf flew from Nairobi to London.'
	$(BIN)/ner-app train sentiment samples/sentiment/train.csv --dev samples/sentiment/dev.csv \
		--out $(DEMO)/classifier --overwrite
	$(BIN)/ner-app evaluate $(DEMO)/classifier samples/sentiment/test.csv
	$(BIN)/ner-app classify --model $(DEMO)/classifier --explain \
		'A wonderful meal and friendly staff.' 'The room was dirty and the bed was awful.'

install: $(INSTALLED)

# Most installed modules are never imported, so the checks compile each one as they first need it.
# The tests start many processes, which then share that bytecode.
lint test: PIP_FLAGS := --no-compile
lint test test-slow: export PYTHONDONTWRITEBYTECODE :=

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(ONE_THREAD) $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 20

# The tests in Firefox need it and geckodriver on the path, and skip without them.
test-slow: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e '.[teachers,spark]' \
		accelerate label-studio-sdk schemathesis selenium spacy uv
	$(BIN)/pytest -m slow
	$(MAKE) demo

# Opens the notebooks in JupyterLab. On a server, try `make lessons JUPYTER_FLAGS=--no-browser`.
lessons: $(INSTALLED) $(BIN)/jupyter-lab
	$(QUIET) $(BIN)/jupyter-lab $(JUPYTER_FLAGS) notebooks

# Runs each notebook again, and saves it with its outputs.
notebooks: $(INSTALLED)
	$(QUIET) PATH="$(abspath $(BIN)):$$PATH" jupyter execute --inplace $(NOTEBOOKS)

# Copies the figures of benchmarks/results.json into the docs, the cards and the catalogue.
tables:
	$(PYTHON) benchmarks/tables.py

# Keeps the pins that still fit pyproject.toml; `make lock LOCK_FLAGS=--upgrade` renews them all.
lock: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --group dev --universal --python-version 3.11 \
		--system-certs --no-python-downloads --no-header --no-annotate --quiet $(LOCK_FLAGS) -o requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(BIN)/jupyter-lab: | $(INSTALLED)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements.lock jupyterlab

$(INSTALLED): requirements.lock pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check $(PIP_FLAGS) -r requirements.lock -e .
	touch $@
