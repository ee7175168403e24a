"""What several test modules share."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import strategies as st

from ner_app.tasks import get_task

SAMPLES = Path(__file__).parents[1] / "samples"
TINY = {"units": 8, "input_units": 12, "word_units": 6, "vectors": "none"}

_PIECES = [
    *"Teddy Roosevelt visited Oslo the of film good BAD U.S. Mr. No. n't 's 3.5 a I".split(),
    *" \n\r\t\f.,!?'\"()-#@:/’“”…。！王は\u0301\u200d\u200b\ufeff\x00\ufffe👩🏽İßＡ",
    *[" "] * 12,
    "Donaudampfschifffahrtsgesellschaft",
]
_RUNS = [
    "L’Oslo",
    "서울에서",
    "\u1109\u1165",
    "e\u0323\u0302",
    ".then",
    ".com",
    ":-(",
    "Oslo-Bergen",
]
awkward_text = st.lists(
    st.sampled_from(_PIECES + _RUNS) | st.characters(exclude_categories=["Cs"]), max_size=40
).map("".join)


def slow(*values):
    """One case of a parametrised test that only `make test-slow` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


@cache
def random_model(task, has_subwords=False, **settings):
    """An untrained model with large random weights, so that every part affects its answers."""
    from collections import Counter

    from ner_app.encoder.lexicon import Lexicon
    from ner_app.encoder.word_table import WordVectors
    from ner_app.runtime.keras_network import named_weights
    from ner_app.store.model import Calibration, Model
    from ner_app.tasks.config import make_settings
    from ner_app.text.tokenizer import Tokenizer

    random, tokenizer = np.random.default_rng(0), Tokenizer.build()
    words = [word for word in dict.fromkeys(tokenizer.fold(_PIECES)) if word.strip()]
    vectors = WordVectors.from_floats(words[5:], random.normal(size=(len(words) - 5, 7)))
    lexicon = Lexicon.build(tokenizer, Counter(words[::2] * 2), 100, vectors)
    if has_subwords:
        pieces = ["ted", "##dy", "##d", "oslo", "o", "##s", "##o", "##a", "d", "王", "##́", "roose"]
        table = WordVectors.from_floats(pieces, random.normal(size=(len(pieces), 5)))
        lexicon = replace(lexicon, vectors=None, subwords=table)
    chosen = make_settings(task, {**TINY, "character_units": 5, **settings})
    calibration = Calibration(slope=0.7, shift=0.2, temperature=1.5)
    model = Model(get_task(task), chosen, ("LOC", "PER", "名"), lexicon, calibration=calibration)
    weights = {
        name: random.normal(0, 0.15 if "recurrent" in name else 0.4, weight.shape).astype("f4")
        for name, weight in named_weights(model.task.network(model).build()).items()
    }
    if getattr(chosen, "word_pairs", False):
        weights["pairs/table"] = random.normal(size=(101, 3)).astype("f4")
        weights["pairs/bias"] = random.normal(size=3).astype("f4")
    return replace(
        model, weights={**weights, **model.task.network(model).decoding_weights(weights)}
    )


def loaded(task, folder, **settings):
    """`random_model`, saved in `folder` and opened as a user would."""
    import ner_app
    from ner_app.store.folder import write_model

    write_model(random_model(task, **settings), folder)
    return ner_app.load(folder)


def assert_same_answers(found, expected, tolerance=1e-4):
    """Two lists of documents or of classifications."""
    for one, other in zip(found, expected, strict=True):
        if hasattr(one, "entities"):
            spans = [[(e.start, e.end, e.label) for e in d.entities] for d in (one, other)]
            scores = [[e.score for e in d.entities] for d in (one, other)]
        else:
            spans = [one.label, other.label]
            scores = [list(r.probabilities.values()) for r in (one, other)]
        assert spans[0] == spans[1], one.text
        np.testing.assert_allclose(*scores, atol=tolerance)


@cache
def random_writer(task, known=("a", "b", "c"), labels=("X", "Y"), **settings):
    """An untrained language model or encoder-decoder, ready to use."""

    from ner_app.encoder.lexicon import Lexicon
    from ner_app.runtime.keras_network import named_weights
    from ner_app.runtime.predictor import runnable
    from ner_app.store.model import Model
    from ner_app.tasks.config import make_settings
    from ner_app.tasks.seq2seq.encoder_decoder import LONGEST_TARGET
    from ner_app.text.tokenizer import Tokenizer

    levels = {"level": "word", **({"target_level": "word"} if task == "seq2seq" else {})}
    chosen = make_settings(task, {"units": 6, "layers": 2, **levels, **settings})
    lexicon, random = Lexicon(Tokenizer.build(), known, "", None), np.random.default_rng(1)
    model = Model(get_task(task), chosen, labels if task == "seq2seq" else (), lexicon)
    weights = {
        name: random.normal(0, 0.7, weight.shape).astype("f4")
        for name, weight in named_weights(model.task.network(model).build()).items()
    }
    ready = runnable(replace(model, weights={**weights, LONGEST_TARGET: np.int32([2])}))
    return ready


def run(*arguments, status=0):
    """The `ner-app` command, in this process."""
    from ner_app import cli

    with patch("sys.argv", ["ner-app", *map(str, arguments)]), pytest.raises(SystemExit) as ended:
        cli.main()
    assert ended.value.code == status
