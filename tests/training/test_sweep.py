import json
from statistics import fmean

import numpy as np
import pytest
from scipy import stats
from support import SAMPLES, run

import ner_app
from ner_app.analysis.sweep_results import Sweep, Trial, against_the_best
from ner_app.analysis.sweeps import combinations, repeats
from ner_app.api.loading import read
from ner_app.errors import SettingsError
from ner_app.training.optimiser import Optimiser

DATA = SAMPLES / "sentiment/dev.csv"


@pytest.mark.slow
def test_a_sweep_keeps_the_best_setting_and_repeats_no_finished_run(tmp_path, capsys, monkeypatch):
    command = ["sweep", "sentiment", DATA, "--dev", DATA, "--out", tmp_path / "out", "--seeds", 2]
    command += ["--vary", "learning-rate=1e-7,0.01", "--cell", "rnn", "--units", 8]
    # With dropout, whether eight units learn anything in so few steps is a matter of luck.
    command += ["--vectors", "none", "--epochs", 12, "--batch-size", 8, "--dropout", 0]
    run(*command, "--json")
    idle, learning = found = json.loads(capsys.readouterr().out)
    assert [row["settings"] for row in found] == [{"learning_rate": 1e-7}, {"learning_rate": 0.01}]
    assert all(row["mean"] == fmean(row["scores"]) and len(row["scores"]) == 2 for row in found)
    # Word pairs hide that one network learned nothing.
    assert (
        fmean(idle["network_scores"]) < min(idle["mean"], fmean(learning["network_scores"])) - 0.1
    )
    best = max(found, key=lambda row: row["mean"])
    assert ner_app.load(tmp_path / "out/best").scores["dev_score"] == max(best["scores"])
    assert (tmp_path / "out/sweep.png").read_bytes().startswith(b"\x89PNG")

    monkeypatch.setattr(Optimiser, "step", None)
    run(*command, status=1)
    assert "add --resume" in capsys.readouterr().err
    run(*command, "--resume")
    shown = capsys.readouterr().out
    assert f"{100 * learning['mean']:.2f} ±" in shown and "The network alone" in shown


def test_a_grid_has_every_combination_once_in_the_settings_own_types():
    grid = combinations("ner", ["Cell=GRU,lstm,gru", "one-direction=true,false"], {})
    assert [tuple(one.values()) for one in grid] == [
        (cell, way) for cell in ("gru", "lstm") for way in (True, False)
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": "cell"}, "cell=gru,lstm"),
        ({"vary": "cell=gru,lsmt"}, "Unknown cell"),
        ({"vary": {"unit": [1]}}, "did you mean units"),
        ({"vary": "seed=1,2"}, "--seeds"),
        ({"vary": "units=1,2", "units": 3}, "both varied and given"),
        ({"vary": {"units": range(1, 99), "layers": range(1, 30)}}, "2,842 settings"),
        ({"seeds": 0}, "--seeds cannot be 0"),
        ({"folds": 3, "dev": DATA}, "drop --seeds and --dev"),
    ],
)
def test_mistakes_are_refused_before_any_run(options, message):
    with pytest.raises(SettingsError, match=message):
        ner_app.sweep("sentiment", DATA, **options)


def test_every_text_is_held_out_by_exactly_one_fold():
    corpus = read("sentiment", DATA)
    runs, texts = repeats(corpus, None, None, 4, 0).values(), [e.text for e in corpus.examples]
    assert sorted(e.text for own in runs for e in own["dev"].examples) == sorted(texts)
    for own in runs:
        assert sorted(e.text for e in own["dev"].examples + own["data"].examples) == sorted(texts)


def test_noise_is_seldom_called_a_difference_and_a_clear_gap_always_is():
    random = np.random.default_rng(0)
    alike = [against_the_best(random.normal(size=(3, 4)).tolist(), False) for _ in range(200)]
    assert np.mean(np.min(alike, axis=1) < 0.05) < 0.1
    best, near, far = [0.90, 0.91, 0.92], [0.89, 0.91, 0.91], [0.70, 0.71, 0.72]
    raw = [stats.ttest_ind(best, own, equal_var=False).pvalue for own in (near, far)]
    assert against_the_best([near, best, far], False) == pytest.approx([raw[0], 1, 2 * raw[1]])
    # Folds differ much, and yet one setting leads on each.
    folds = [[0.5, 0.7, 0.9], [0.48, 0.681, 0.879]]
    assert against_the_best(folds, True)[1] < 0.05 < against_the_best(folds, False)[1]


@pytest.mark.parametrize(
    ("gap", "verdict"),
    [
        (0.025, "is worse by 2.50, more than chance explains"),
        (0.01, "is behind by 1.00, which may"),
    ],
)
def test_a_sweep_states_the_verdict_the_difference_and_p(gap, verdict):
    best = [0.90, 0.91, 0.92]
    other = [score - gap for score in best]
    trials = [
        Trial({"cell": cell}, scores, scores, 1000, 10, [])
        for cell, scores in [("gru", other), ("lstm", best)]
    ]
    sweep = Sweep("ner", trials, False, None)
    p_value = stats.ttest_ind(best, other, equal_var=False).pvalue
    best_line, other_line = sweep.blocks()[1].splitlines()
    assert best_line == "cell=lstm has the best dev F1, 91.00."
    assert other_line.startswith(f"cell=gru {verdict}") and f"(p = {p_value:.2g})" in other_line
    assert ("noise" in str(sweep).lower()) == (p_value >= 0.05)
    assert sweep.to_records()[0]["difference"] == pytest.approx(-gap)
