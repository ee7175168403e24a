import json

import numpy as np
import pytest
from scipy import stats
from support import SAMPLES, run

from ner_app.scoring.resampling import Tally, f1_intervals, paired_test

RIGHT, WRONG = Tally(("a",), ("a",), ("a",)), Tally((), ("b",), ("a",))


def test_the_interval_is_that_of_scipys_bootstrap():
    random = np.random.default_rng(0)
    right, invented, missed = random.poisson([1, 0.3, 0.5], (300, 3)).T
    counts = right, right + invented, right + missed
    tallies = [Tally(*(("a",) * n for n in text)) for text in zip(*counts, strict=True)]

    def f1(right, predicted, gold, axis):
        return 2 * right.sum(axis) / (predicted + gold).sum(axis)

    expected = stats.bootstrap(counts, f1, paired=True, method="percentile", rng=1)
    own, whole = f1_intervals(tallies, ["a"])
    assert own == whole == pytest.approx(tuple(expected.confidence_interval), abs=0.005)


def test_a_draw_without_a_rare_label_does_not_count_against_it():
    rare = Tally(("b",), ("b",), ("b",))
    assert f1_intervals([RIGHT] * 50 + [rare], ["a", "b"])[1] == (1, 1)


@pytest.mark.parametrize(("wins", "losses"), [(12, 4), (9, 7), (0, 0)])
def test_for_accuracy_the_paired_test_is_the_sign_test(wins, losses):
    first = [WRONG] * wins + [RIGHT] * losses + [RIGHT] * 100
    second = [RIGHT] * wins + [WRONG] * losses + [RIGHT] * 100
    (low, high), p_value = paired_test(first, second)
    expected = stats.binomtest(wins, wins + losses).pvalue if wins else 1
    assert p_value == pytest.approx(expected, abs=0.02)
    assert low <= (wins - losses) / len(first) <= high


def test_the_shipped_tagger_is_really_better_than_a_tiny_one(capsys, tmp_path):
    tiny, page = SAMPLES.parent / "tests/store/format-1/ner", tmp_path / "report.html"
    run(
        "evaluate",
        "en-ner",
        SAMPLES / "ner/test.conll",
        "--against",
        tiny,
        "--json",
        "--report",
        page,
    )
    found = json.loads(capsys.readouterr().out)
    assert found["against"]["difference"] > 0 and found["against"]["p_value"] < 0.05
    assert found["by_novelty"]["seen"]["support"] > 0
    assert "en-ner is better" in page.read_text("utf-8")
