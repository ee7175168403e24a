"""What a run starts from by default, and what it keeps of an encoder under other settings."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from support import SAMPLES, random_model

import ner_app
from ner_app.api.starting import shared_start
from ner_app.encoder.resizing import fitted_weights
from ner_app.errors import SettingsError, TrainingError
from ner_app.tasks import get_task
from ner_app.training.checkpoint import Checkpoint, Progress
from ner_app.training.run import Run

NAMES = SAMPLES / "ner/dev.conll"
GERMAN = [
    {"text": f"Anna ist {age} und wohnt nicht mehr bei den Eltern.", "label": [[0, 4, "PER"]]}
    for age in range(20)
]
CHINESE = SAMPLES / "chinese/names-test.jsonl"


class PreparedError(Exception):
    """Carries a run's model out, just before it would have been trained."""


@pytest.fixture
def untrained(monkeypatch, caplog):
    """Return a function that makes a call such as `train`, and gives the model before training."""

    def stop(run, model, data, cells=()):
        raise PreparedError(model)

    def prepare(function, *arguments, **options):
        with pytest.raises(PreparedError) as stopped:
            function(*arguments, **options)
        return stopped.value.args[0]

    caplog.set_level(logging.INFO, "ner_app")
    monkeypatch.setattr(Run, "train", stop)
    return prepare


@pytest.fixture(scope="module")
def shipped():
    return ner_app.load_encoder("en-encoder")


def layers_of(model):
    return {name.split("/")[0] for name in model.weights if "ward_" in name}


def test_english_starts_from_the_encoder_and_inherits_no_licence(untrained, shipped, caplog):
    model = untrained(ner_app.train, "ner", NAMES)
    for name in ("projection/kernel", "backward_0/kernel"):
        np.testing.assert_array_equal(model.weights[name], shipped.weights[name])
    assert "Starting from the encoder en-encoder" in caplog.text
    assert model.origin.sources["Started from"] == "en-encoder"
    assert model.origin.notices == ()
    assert "same data" in model.origin.sources["Dev set"]


def test_only_the_tasks_that_gain_by_the_encoder_take_it_unasked(untrained):
    assert layers_of(untrained(ner_app.train, "tokens", SAMPLES / "tokens/test.conllu"))
    reviews = SAMPLES / "sentiment/dev.csv"
    assert untrained(ner_app.train, "sentiment", reviews).weights == {}
    assert layers_of(untrained(ner_app.train, "sentiment", reviews, from_model="en-encoder"))


@pytest.mark.parametrize(
    ("examples", "rate"), [(100, 0.003), (150, 0.003), (300, 0.0015), (400, 0.0012), (2000, 0.002)]
)
def test_a_tagger_s_learning_rate_suits_the_amount_of_data(untrained, examples, rate):
    data = [
        {"text": f"Anna is {age} and lives in the town.", "label": [[0, 4, "PER"]]}
        for age in range(examples)
    ]
    assert untrained(ner_app.train, "ner", data).settings.learning_rate == rate


def test_a_folder_with_the_encoder_s_name_is_not_taken_unasked(untrained, tmp_path, monkeypatch):
    ner_app.save_encoder(ner_app.load_encoder("en-entities"), tmp_path / "en-encoder")
    monkeypatch.chdir(tmp_path)
    assert untrained(ner_app.train, "ner", NAMES).origin.notices == ()


def test_other_languages_start_from_the_multilingual_encoder(untrained, caplog):
    encoder = ner_app.load_encoder("multi-encoder")
    model = untrained(ner_app.train, "ner", GERMAN)
    assert "Starting from the encoder multi-encoder" in caplog.text
    np.testing.assert_array_equal(
        model.weights["forward_1/kernel"], encoder.weights["forward_1/kernel"]
    )
    assert model.origin.notices == ()
    # The new head has seen only German, so the model must go on warning of other text.
    assert (model.lexicon.scripts, model.lexicon.languages) == (["LATIN"], ["de"])


def test_only_a_script_without_spaces_keeps_the_encoder_s_pair_vectors(untrained):
    pairs = ner_app.load_encoder("multi-encoder").weights["token_pairs/table"]
    chinese = untrained(ner_app.train, "ner", CHINESE)
    np.testing.assert_array_equal(chinese.weights["token_pairs/table"], pairs)
    assert chinese.lexicon.tokenizer.fold(["臺灣"]) == ["台湾"]

    german = untrained(ner_app.train, "ner", GERMAN)
    assert german.settings.pair_units == 0
    assert not [name for name in german.weights if "pair" in name]


def test_random_weights_are_for_none_other_scripts_and_other_word_features(untrained, caplog):
    plain = untrained(ner_app.train, "ner", NAMES, from_model="none")
    assert (plain.weights, list(plain.lexicon.tables)) == ({}, ["vectors"])
    greek = [{"text": f"Η Άννα είναι {age} ετών.", "label": [[2, 6, "PER"]]} for age in range(20)]
    assert untrained(ner_app.train, "ner", greek).weights == {}
    assert "multi-encoder has not read this script" in caplog.text
    assert "en-encoder" not in caplog.text

    narrow = untrained(ner_app.train, "ner", NAMES, input_units=20)
    assert narrow.weights == {}
    assert narrow.settings == plain.settings.model_copy(update={"input_units": 20})
    assert "random weights, since en-encoder has input_units 192" in caplog.text
    with pytest.raises(SettingsError, match="has input_units 192"):
        ner_app.train("ner", NAMES, from_model="en-encoder", input_units=20)


def test_other_recurrent_layers_keep_what_fits(untrained, caplog):
    shallow = untrained(ner_app.train, "ner", NAMES, layers=1)
    assert layers_of(shallow) == {"forward_0", "backward_0"}
    assert "takes the first 1 of its 2 layers" in caplog.text

    other_cell = untrained(ner_app.train, "ner", NAMES, cell="gru")
    assert not layers_of(other_cell) and "projection/kernel" in other_cell.weights
    assert "The recurrent layers are new" in caplog.text
    fresh = untrained(ner_app.train, "ner", NAMES, from_model="none").settings
    for name in ("learning_rate", "epochs", "dropout"):
        assert getattr(other_cell.settings, name) == getattr(fresh, name)

    accurate = untrained(ner_app.train, "ner", NAMES, size="accurate")
    assert accurate.weights["forward_1/recurrent_0"].shape == (192, 4 * 192)


@pytest.mark.parametrize("options", [{}, {"layers": 1}, {"units": 100}])
def test_a_new_tagger_ranks_names_and_their_parts_before_it_trains(untrained, options):
    model = untrained(ner_app.train, "ner", NAMES, **options)
    words = "Yesterday Maria Elena Okafor flew to Nairobi .".split()
    inputs = model.encoder.word_inputs(words) | {"tokens": np.int32([range(len(words))])}
    scores = model.task.network(model).build()(inputs).numpy()[0]
    # Averaging over types lowers every name's scores against O's, so only their order is right.
    gains = scores[:, 1:].max(axis=1) - scores[:, 0]
    names = [1, 2, 3, 6]
    assert sorted(gains.argsort()[-4:]) == names
    parts = [model.head.tags[1 + best][0] for best in scores[names, 1:].argmax(axis=1)]
    assert parts == ["B", "I", "E", "S"]


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_wider_network_s_old_units_and_their_copies_compute_what_the_old_ones_did(cell):
    import keras

    narrow = random_model("tokens", cell=cell)
    units = narrow.settings.units
    settings = narrow.settings.model_copy(update={"units": units + 3})
    wide = replace(narrow, settings=settings, weights=fitted_weights(narrow.encoder, settings))
    inputs = narrow.encoder.word_inputs(["Teddy", "visited", "Oslo"])
    inputs["tokens"] = np.int32([[0, 1, 2, 1]])

    def states(model):
        network = model.task.network(model).build()
        stack = keras.Model(network.input, network.get_layer("stack").output)
        return stack(inputs).numpy().reshape(4, 2, -1)

    widened = states(wide)
    np.testing.assert_allclose(widened[..., :units], states(narrow), atol=1e-5)
    np.testing.assert_allclose(widened[..., units:], states(narrow)[..., :3], atol=1e-5)


def test_a_run_that_began_from_random_weights_resumes_from_them(untrained, tmp_path):
    begun = untrained(ner_app.train, "ner", NAMES, from_model="none")
    (tmp_path / "run").mkdir()
    Checkpoint(Progress(begun.run)).write(tmp_path / "run/checkpoint.safetensors")
    resumed = untrained(ner_app.train, "ner", NAMES, out=tmp_path / "run", resume=True)
    assert (resumed.weights, resumed.settings) == ({}, begun.settings)


def test_a_run_from_the_encoder_resumes_only_from_it(untrained, tmp_path):
    begun = untrained(ner_app.train, "ner", NAMES, layers=1)
    (tmp_path / "run").mkdir()
    Checkpoint(Progress(begun.run)).write(tmp_path / "run/checkpoint.safetensors")
    options = {"out": tmp_path / "run", "resume": True}
    assert untrained(ner_app.train, "ner", NAMES, **options).settings == begun.settings
    with pytest.raises(TrainingError, match="other --from model"):
        ner_app.train("ner", NAMES, from_model="none", **options)


def test_a_student_starts_from_the_encoder_too(untrained):
    texts = [example.text for example in ner_app.read("ner", NAMES).examples]
    student = untrained(ner_app.distill, "ner", texts, teacher="en-ner")
    assert "forward_0" in layers_of(student)
    fresh = untrained(ner_app.distill, "ner", texts, teacher="en-ner", from_model="none")
    assert fresh.weights == {}


def test_a_sweep_gives_every_architecture_the_same_start(untrained):
    assert untrained(ner_app.sweep, "ner", NAMES, vary="cell=lstm,gru").weights == {}
    assert layers_of(untrained(ner_app.sweep, "ner", NAMES, vary="dropout=0.1,0.2"))
    features_only = shared_start(get_task("ner"), "en-encoder", {"cell"})
    assert not layers_of(features_only) and "projection/kernel" in features_only.weights


def test_the_folds_of_an_audit_start_from_the_encoder(untrained):
    assert layers_of(untrained(ner_app.audit, "en-ner", NAMES, folds=2))
