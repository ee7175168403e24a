import json
import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import tensorflow as tf
from support import random_writer, run

import ner_app
from ner_app.errors import NerAppWarning, SettingsError
from ner_app.generation.decoder import sample
from ner_app.generation.symbols import Symbols
from ner_app.tasks.lm.data import Line
from ner_app.tasks.lm.training import draw_candidates, set_dev_aside
from ner_app.text.tokenizer import Tokenizer

WORDS = ("a", "b", "c", "The", ",", "王", "明")
# The last word is stored with a loose accent, as a training text may have it.
AWKWARD_WORDS = ("café", "Zoë", "👍", "한", "nin\u0303o")
AWKWARD_TEXTS = [
    "CAFE\u0301 cafe\u0301 café Zoe\u0308 nin\u0303o niño \u1112\u1161\u11ab",
    "👍🏽 👍 a👍🏽👍🏿b 👩\u200d👩\u200d👧 🏽",
    "a\rb\r\n\u0301c\u2028a\x85b\fc\va\tb\n",
    "a.The b\u00a0c\u200b\0a",
]


@pytest.fixture(scope="module")
def model():
    return random_writer("lm", WORDS)


@pytest.fixture(scope="module")
def counting(tmp_path_factory):
    """Each line repeats the last word of the line before, which only a carried state can know."""
    folder = tmp_path_factory.mktemp("lm")
    words = np.random.default_rng(0).choice(["red", "green", "blue", "grey"], 1500)
    lines = [f"{before} then {after}\n" for before, after in pairwise(words)]
    (folder / "train.txt").write_text("".join(lines[:1300]))
    (folder / "test.txt").write_text("".join(lines[1300:]))
    options = {"units": 24, "epochs": 8, "bptt_steps": 8, "dropout": 0, "learning_rate": 0.02}
    ner_app.train("lm", folder / "train.txt", out=folder / "model", **options)
    return folder


def test_a_token_at_a_time_equals_the_whole_sequence(model):
    numbers = np.array([1, 2, 5, 6, 3, 1, 4, 4], np.int32)
    state = np.zeros((1, model.engine.state_width), np.float32)
    whole = model.keras_model({"tokens": numbers[None], "state": state})
    expected = tf.nn.log_softmax(whole["scores"])[0]
    for place in range(len(numbers)):
        scores, state = model.engine.predict(numbers[None, place : place + 1], state)
        np.testing.assert_allclose(scores[0], expected[place], atol=1e-5)
    np.testing.assert_allclose(state, whole["state"], atol=1e-5)


def test_a_score_is_the_product_of_next_token_probabilities_that_each_sum_to_1(model):
    tokens = ["The", "a", ",", "b", "<eos>"]
    expected = []
    for place, token in enumerate(tokens):
        probabilities = model.next_tokens(" ".join(tokens[:place]))
        assert sum(probabilities.values()) == pytest.approx(1, abs=1e-5)
        expected.append(math.log(probabilities[token]))
    result = model.score("The a, b")
    assert [t.text for t in result.tokens] == tokens
    assert [t.log_probability for t in result.tokens] == pytest.approx(expected, abs=1e-4)
    assert result.log_probability == pytest.approx(sum(expected), abs=1e-4)


def test_a_text_scores_the_same_in_any_batch_and_at_any_length(model):
    texts = ["a b " * 200, "", "c", "A zebra\nb"]
    alone = [model(text).log_probability for text in texts]
    assert [r.log_probability for r in model.pipe(texts)] == pytest.approx(alone, rel=1e-5)
    chain = model("a b " * 200).tokens[-2].log_probability
    assert chain == pytest.approx(math.log(model.next_tokens("a b " * 199 + "a")["b"]), abs=1e-4)
    assert [t.is_known for t in model(texts[3]).tokens] == [True, False, True, True, True]


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p", "expected"),
    [
        (1, 0, 1, [0, 0.1, 0.2, 0.3, 0.4]),
        (0.5, 0, 1, np.array([0, 1, 4, 9, 16]) / 30),
        (0, 0, 1, [0, 0, 0, 0, 1]),
        (1, 3, 1, np.array([0, 0, 2, 3, 4]) / 9),
        (1, 0, 0.6, np.array([0, 0, 0, 3, 4]) / 7),
    ],
)
def test_draws_follow_the_distribution_and_never_give_unk(temperature, top_k, top_p, expected):
    scores = np.tile(np.log([50, 1, 2, 3, 4], dtype="f4"), (20_000, 1))
    drawn = sample(scores, float(temperature), top_k, float(top_p), [1, 2]).numpy()
    shares = np.bincount(drawn, minlength=5) / len(drawn)
    np.testing.assert_allclose(shares, expected, atol=0.012)
    assert not shares[np.equal(expected, 0)].any()


def test_a_seed_fixes_the_sample_and_limits_end_it(model):
    assert model.generate("a", seed=1) == model.generate("a", seed=1) != model.generate("a", seed=2)
    assert len(list(model.stream(length=17))) == 17
    assert model.generate(lines=2, length=5000, seed=0).count("\n") == 1
    with pytest.raises(SettingsError, match="--top-p cannot be 0"):
        model.stream(top_p=0)
    with pytest.warns(NerAppWarning, match="'zebra'"):
        model.generate("a zebra", length=1)
    assert model.symbols.join([5, 2, 6, 3, 7, 8, 1, 2]) == "The a, b王明\na"


def test_sampled_words_are_boosted_by_how_seldom_they_are_drawn():
    rng = np.random.default_rng(0)
    taken = Counter()
    shares = 1 / np.arange(1, 3001)
    shares /= shares.sum()
    for _ in range(300):
        targets = rng.choice(3000, 200, p=shares)
        candidates, log_q_corrections = draw_candidates(targets, shares, 512, rng)
        assert set(targets) <= set(candidates.tolist())
        for band, weight in enumerate(np.bincount(candidates // 1000, np.exp(log_q_corrections))):
            taken[band] += weight / 300
    assert [taken[band] for band in range(3)] == pytest.approx([1000] * 3, rel=0.03)


@pytest.mark.parametrize(("count", "passages"), [(100, 1), (10_000, 10)])
def test_dev_is_a_twentieth_of_the_text_in_evenly_spaced_passages(count, passages):
    lines = [Line(f"{number:050}") for number in range(count)]
    train, dev = ([int(line.text) for line in part] for part in set_dev_aside(lines))
    assert sorted(train + dev) == list(range(count))
    assert len(dev) == pytest.approx(count / 20, abs=passages)
    runs = np.split(dev, np.flatnonzero(np.diff(dev) > 1) + 1)
    middles = (np.arange(passages) + 0.5) * count / passages
    assert [run.mean() for run in runs] == pytest.approx(middles, abs=1)


def test_a_text_of_few_lines_is_its_own_dev_set():
    lines = [Line("One line."), Line("And another.")]
    with pytest.warns(NerAppWarning, match="too few lines"):
        assert set_dev_aside(lines) == (lines, lines)


def test_the_state_is_carried_from_line_to_line(counting, capsys):
    run("evaluate", counting / "model", counting / "test.txt", "--json")
    report = json.loads(capsys.readouterr().out)
    # One word in a line's four tokens is chance. Without memory, two would be.
    assert math.log(4) / 4 - 0.02 < report["cross_entropy"] < 1.3 * math.log(4) / 4
    assert report["perplexity"] == pytest.approx(math.exp(report["cross_entropy"]))
    assert report["tokens"] == 4 * 199


def test_the_commands_score_and_generate(counting, capsys):
    run("score", counting / "model", "red then blue", "then red blue", "--format", "jsonl")
    good, bad = (json.loads(line) for line in capsys.readouterr().out.splitlines())
    assert good["log_probability"] > bad["log_probability"] + 3
    run("generate", counting / "model", "red then blue", "--length", "3", "--temperature", "0")
    assert capsys.readouterr().out == "red then blue\nblue then\n"
    run("generate", counting / "model", "--beam", "2", status=1)
    run("tag", "--model", counting / "model", "red", status=1)
    assert "is a language model, and `tag` needs a tagger" in capsys.readouterr().err


def test_a_word_is_known_however_its_accents_are_typed():
    symbols = Symbols(AWKWARD_WORDS, "word", Tokenizer.build())
    (numbers,) = symbols.number(symbols.split(["CAFE\u0301 Zoe\u0308 👍🏽 nin\u0303o cafe"]))
    names = [symbols.names[number] for number in numbers]
    assert names == ["café", "Zoë", "👍", "nin\u0303o", "<unk>"]


@pytest.mark.filterwarnings("ignore:The model does not know")
@pytest.mark.parametrize("level", ["word", "char"])
@pytest.mark.slow
def test_the_saved_model_scores_and_generates_as_python_does(level, tmp_path):
    if level == "word":
        model = random_writer("lm", WORDS + AWKWARD_WORDS)
    else:
        model = random_writer("lm", tuple("ab 王eé\u0301👍"), level=level)
    assert model.symbols.tokenizer.version == 2
    signatures = tf.saved_model.load(ner_app.export(model, tmp_path / "saved")).signatures
    texts = ["", "a b", "The A, 王明 zebra\r\n\nb", "b " * 50, *AWKWARD_TEXTS]
    found = signatures["serving_default"](text=tf.constant(texts))["log_probability"]
    assert found.numpy() == pytest.approx([r.log_probability for r in model.pipe(texts)], rel=1e-4)

    def written(signature, texts, **options):
        options = {name: tf.constant(value) for name, value in options.items()}
        found = signatures[signature](text=tf.constant(texts), **options)["text"]
        return [text.decode() for text in found.numpy()]

    prompts = ["", "a b", "b\na", AWKWARD_TEXTS[0][:17]]
    greedy = {"length": 9, "temperature": 0.0, "top_k": 0, "top_p": 1.0, "seed": 3}
    assert written("sample", prompts, **greedy) == [model.generate(p, **greedy) for p in prompts]
    drawn = {**greedy, "temperature": 1.5, "top_k": 3}
    assert written("sample", ["a"], **drawn) == [model.generate("a", **drawn)]
    assert written("generate", ["a"]) != written("generate", ["a"])


def test_the_loss_and_its_gradient_are_tensorflows():
    from ner_app.tasks.lm.network import cross_entropy

    random = np.random.default_rng(0)
    scores = tf.constant(random.normal(0, 5, (3, 4, 7)), tf.float32)
    targets = tf.constant(random.integers(7, size=(3, 4)), tf.int32)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(scores)
        ours = cross_entropy(scores, targets) / 3
        theirs = tf.reduce_sum(tf.nn.sparse_softmax_cross_entropy_with_logits(targets, scores)) / 3
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    np.testing.assert_allclose(*(tape.gradient(loss, scores) for loss in (ours, theirs)), atol=1e-6)
