from dataclasses import replace
from functools import cache

import pytest

import ner_app

_load = cache(lambda name: ner_app.load(name, threads=1))


@pytest.fixture(scope="session")
def tagger():
    return _load("en-ner")


@pytest.fixture(autouse=True)
def loaded_names(tmp_path, monkeypatch):
    """Run in an empty folder, open each tagger only once, and list the names that are asked for."""
    names = []

    def open_shipped(name, threads, int8, rules=None):
        names.append(name)
        if rules is None:
            return _load(name)
        with_rules = object.__new__(type(_load(name)))
        vars(with_rules).update(vars(_load(name)))
        with_rules.model = replace(with_rules.model, rules=rules)
        return with_rules

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ner_app.tasks.ner.by_language.open_shipped", open_shipped)
    return names
