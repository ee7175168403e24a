import numpy as np
import pytest

from ner_app.layers.pooling import Pooling

MASK = np.array([[1, 1, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0]], bool)


def attention(states, query):
    weights = np.exp(states @ query)
    return (weights * states).sum(axis=0) / weights.sum()


@pytest.mark.parametrize(
    ("mode", "directions", "expected"),
    [
        ("last", 1, lambda states, _: states[-1]),
        ("last", 2, lambda states, _: np.concatenate([states[-1, :3], states[0, 3:]])),
        ("max", 2, lambda states, _: states.max(axis=0)),
        ("mean", 2, lambda states, _: states.mean(axis=0)),
        ("attention", 2, attention),
    ],
)
def test_pooling_reads_only_real_steps(mode, directions, expected):
    random = np.random.default_rng(0)
    states, query = random.normal(size=(3, 4, 6)).astype("f4"), random.normal(size=(6, 1))
    layer = Pooling(mode, directions)
    layer.build(states.shape)
    layer.set_weights([query] * len(layer.weights))
    rows = [expected(row[real], query) for row, real in zip(states, MASK, strict=True)]
    np.testing.assert_allclose(layer(states, mask=MASK), rows, atol=1e-5)
