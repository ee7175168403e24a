import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
from support import slow

from ner_app.layers import Cell, DeepBidirectional, GRUCell, LSTMCell, RNNCell
from ner_app.layers.cells import CELLS

BATCH, TIME, FEATURES, UNITS = 4, 6, 3, 5
VARIANTS = [(name, {}) for name in CELLS] + [
    ("rnn", {"activation": g}) for g in ("relu", "sigmoid")
]
every_cell = pytest.mark.parametrize(("name", "options"), VARIANTS, ids=str)
# Right padding, left padding, holes and an empty row.
MASK = np.array([[1, 1, 1, 1, 0, 0], [0, 0, 0, 0, 0, 1], [1, 0, 1, 1, 0, 1], [0] * 6], bool)


def inputs(dtype="float64"):
    return np.random.default_rng(0).normal(size=(BATCH, TIME, FEATURES)).astype(dtype)


def randomised(layer, features=FEATURES):
    layer.build((None, None, features))
    random = np.random.default_rng(1)
    layer.set_weights([random.normal(0, 0.6, weight.shape) for weight in layer.weights])
    return layer


def stack(name, options=None, dtype="float64", **more):
    return randomised(DeepBidirectional(name, UNITS, cell_options=options, dtype=dtype, **more))


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def textbook(name, options, cell, xs):
    """The table of equations in docs/cells.md, a step at a time: outputs, and gates by name."""
    kernel, *recurrent, bias = cell.get_weights()
    count = len(bias) // UNITS
    W = np.hsplit(np.vstack([np.hstack(recurrent), kernel]), count)
    b = np.split(bias, count)

    def product(block, h, x):
        return np.concatenate([h, x]) @ W[block] + b[block]

    h = c = np.zeros(UNITS)
    for x in xs:
        if name == "rnn":
            g = {"tanh": np.tanh, "relu": lambda z: np.maximum(z, 0), "sigmoid": sigmoid}
            h = g[options.get("activation", "tanh")](product(0, h, x))
            gates = {"candidate": h}
        elif name == "lstm":
            i, f, o = (sigmoid(product(block, h, x)) for block in (0, 1, 3))
            candidate = np.tanh(product(2, h, x))
            c = f * c + i * candidate
            h = o * np.tanh(c)
            gates = {"input": i, "forget": f, "output": o, "candidate": candidate}
        else:
            u, r = sigmoid(product(0, h, x)), sigmoid(product(1, h, x))
            gates = {"update": u, "reset": r}
            if name == "simplified-gru":
                gates = {"update": u, "candidate": np.tanh(product(1, h, x))}
            elif name == "gru":
                gates["candidate"] = np.tanh(product(2, r * h, x))
            else:
                gates["candidate"] = np.tanh(r * (h @ W[2][:UNITS]) + product(2, 0 * h, x))
            h = u * gates["candidate"] + (1 - u) * h
        yield h, gates


@every_cell
def test_a_deep_stack_follows_the_equations(name, options):
    layer, x = stack(name, options, depth=2), inputs()
    found = layer(x, mask=MASK).numpy()
    assert not found[~MASK].any()
    for row in range(BATCH - 1):
        states = x[row, MASK[row]]
        for forward, backward in layer.cells:
            ahead = [h for h, _ in textbook(name, options, forward, states)]
            behind = [h for h, _ in textbook(name, options, backward, states[::-1])]
            states = np.hstack([ahead, behind[::-1]])
        np.testing.assert_allclose(found[row, MASK[row]], states, atol=1e-12)


@every_cell
def test_gate_values_follow_the_equations(name, options):
    layer, x = stack(name, options), inputs()
    found = layer.gates(x, MASK)["backward_0"]
    expected = [g for _, g in textbook(name, options, layer.cells[0][1], x[2, MASK[2]][::-1])]
    assert found.keys() == expected[0].keys()
    for gate, values in found.items():
        np.testing.assert_allclose(values[2][MASK[2]], [g[gate] for g in expected[::-1]])


def step_from_matrices(name, m, h, c, x):
    """One step of the table in docs/cells.md, written with the names that `matrices` gives."""
    hx = np.concatenate([h, x])
    if name == "rnn":
        return np.tanh(m["W"] @ hx + m["b"])
    if name == "lstm":
        i, f, o = (sigmoid(m[f"W{gate}"] @ hx + m[f"b{gate}"]) for gate in "ifo")
        return o * np.tanh(f * c + i * np.tanh(m["Wc"] @ hx + m["bc"]))
    u = sigmoid(m["Wu"] @ hx + m["bu"])
    if name == "simplified-gru":
        candidate = np.tanh(m["Wc"] @ hx + m["bc"])
    else:
        r = sigmoid(m["Wr"] @ hx + m["br"])
        if name == "gru":
            candidate = np.tanh(m["Wc"] @ np.concatenate([r * h, x]) + m["bc"])
        else:
            candidate = np.tanh(r * (m["U"] @ h) + m["W"] @ x + m["b"])
    return u * candidate + (1 - u) * h


@pytest.mark.parametrize("name", CELLS)
def test_a_cells_matrices_are_those_of_its_equations(name):
    cell = randomised(CELLS[name](UNITS, dtype="float64"))
    h, c = np.random.default_rng(4).normal(size=(2, UNITS))
    x = inputs()[0, 0]
    state = [tf.constant(part[None]) for part in (h, c)[: cell.state_count]]
    new_h, _ = cell(tf.constant(x[None]), state)
    matrices = cell.matrices()
    np.testing.assert_allclose(new_h[0], step_from_matrices(name, matrices, h, c, x), atol=1e-12)
    assert sum(matrix.size for matrix in matrices.values()) == cell.count_params()


def test_a_cell_that_names_no_blocks_numbers_its_matrices():
    class TwoBlocks(Cell):
        recurrent_blocks = (1, 1)

    with pytest.raises(ValueError, match="no weights yet"):
        TwoBlocks(UNITS).matrices()
    assert list(randomised(TwoBlocks(UNITS)).matrices()) == ["W0", "b0", "W1", "b1"]


def gradients(layer, x, graph=False):
    direction = np.random.default_rng(2).normal(size=(BATCH, TIME, layer.width))

    def loss(x):
        return tf.reduce_sum(layer(x, mask=MASK) * direction[..., : layer.width])

    def both(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            value = loss(x)
        return [tf.convert_to_tensor(g) for g in tape.gradient(value, [x, *layer.weights])]

    return loss, (tf.function(both, autograph=False) if graph else both)(tf.constant(x))


# The next test holds every cell's gradients to automatic differentiation, so one cell will do here.
@pytest.mark.parametrize(
    ("name", "options"), [case if case[0] == "lstm" else slow(*case) for case in VARIANTS], ids=str
)
def test_gradients_match_finite_differences(name, options):
    layer, x, random = (
        stack(name, options, depth=2, residual=True),
        inputs(),
        np.random.default_rng(3),
    )
    loss, found = gradients(layer, x)
    start = [x, *layer.get_weights()]
    for index, gradient in enumerate(found):
        nudge = 1e-6 * random.normal(size=gradient.shape)
        values = []
        for sign in (1, -1):
            moved = [w + sign * nudge if n == index else w for n, w in enumerate(start)]
            layer.set_weights(moved[1:])
            values.append(float(loss(moved[0])))
        assert np.sum(gradient * nudge) == pytest.approx((values[0] - values[1]) / 2, abs=1e-11)


@every_cell
def test_the_backward_step_matches_automatic_differentiation(name, options, monkeypatch):
    layer = stack(name, options)
    assert layer.cells[0][0].has_backward_step
    _, by_hand = gradients(layer, inputs(), graph=True)
    monkeypatch.setattr(Cell, "has_backward_step", False)
    for found, expected in zip(by_hand, gradients(layer, inputs(), graph=True)[1], strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-11)


@pytest.mark.parametrize("name", ["rnn", "gru", "gru-reset-after", "lstm"])
def test_stock_keras_layers_agree(name):
    ours, x = stack(name, dtype="float32"), inputs("float32")
    kind, options = {
        "rnn": (keras.layers.SimpleRNN, {}),
        "gru": (keras.layers.GRU, {"reset_after": False}),
        "gru-reset-after": (keras.layers.GRU, {"reset_after": True}),
        "lstm": (keras.layers.LSTM, {}),
    }[name]
    stock = keras.layers.Bidirectional(kind(UNITS, return_sequences=True, **options))
    stock.build(x.shape)
    for cell, twin in zip(ours.cells[0], (stock.forward_layer, stock.backward_layer), strict=True):
        kernel, *recurrent, bias = cell.get_weights()
        weights = [kernel, np.hstack(recurrent), bias]
        for weight in weights if "gru" in name else ():
            weight[..., :UNITS] *= -1  # Keras's z is 1 − u
        twin.set_weights([*weights[:2], np.stack([bias, 0 * bias]) if "after" in name else bias])
    np.testing.assert_allclose(ours(x, mask=MASK), stock(x, mask=tf.constant(MASK)), atol=1e-5)


@every_cell
def test_cells_serialise_and_run_inside_the_stock_loop(name, options):
    ours, x = stack(name, options, "float32", one_direction=True), inputs("float32")
    cell = ours.cells[0][0]
    copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(cell))
    stock = keras.layers.RNN(copy, return_sequences=True)
    stock.build(x.shape)
    stock.set_weights(cell.get_weights())
    np.testing.assert_allclose(stock(x), ours(x), atol=1e-5)


def test_padding_and_neighbours_change_nothing():
    layer, x = stack("lstm", depth=2), inputs()
    together = layer(np.where(MASK[..., None], x, np.nan), mask=MASK).numpy()
    for row in range(BATCH):
        alone = layer(x[row, MASK[row]][None])[0]
        np.testing.assert_allclose(together[row, MASK[row]], alone, atol=1e-12)


@pytest.mark.parametrize("shape", [(0, 3), (2, 0), (2, 1)])
def test_empty_and_tiny_batches_have_outputs_and_gradients(shape):
    layer = stack("gru", dtype="float32")

    @tf.function(input_signature=[tf.TensorSpec([None, None, FEATURES])], autograph=False)
    def both(x):
        with tf.GradientTape() as tape:
            states = layer(x)
        return states, tape.gradient(states, layer.weights)

    states, found = both(tf.ones([*shape, FEATURES]))
    assert states.shape == (*shape, 2 * UNITS)
    assert [bool(np.any(found[0])), np.isfinite(found[0]).all()] == [0 not in shape, True]


def test_one_direction_cannot_see_ahead():
    layer, x = stack("lstm", depth=2, one_direction=True), inputs()
    np.testing.assert_allclose(layer(x)[:, :3], layer(x[:, :3]), atol=1e-12)


def test_dropout_acts_only_in_training_and_keeps_the_mean():
    layer = DeepBidirectional("rnn", 1, dropout=0.3, cell_options={"activation": "relu"})
    x = np.ones((20_000, 1, 1), "float32")
    layer.build(x.shape)
    layer.set_weights([np.ones((1, 1)), np.zeros((1, 1)), np.zeros(1)] * 2)
    assert (layer(x).numpy() == 1).all()
    dropped = layer(x, training=True).numpy()
    assert [(dropped == 0).mean(), dropped.mean()] == pytest.approx([0.3, 1], abs=0.015)


def test_recurrent_dropout_drops_the_same_weights_at_every_step_and_only_in_training():
    relu = {"activation": "relu"}
    layer = DeepBidirectional(
        "rnn", 64, one_direction=True, cell_options=relu, recurrent_dropout=0.5
    )
    x = np.float32([[[1], [0], [0]]])
    layer.build(x.shape)
    layer.set_weights([np.ones((1, 64)), np.eye(64), np.zeros(64)])
    seeds = layer.seed_generator.state.numpy()
    assert (layer(x).numpy() == 1).all()
    assert (layer.seed_generator.state.numpy() == seeds).all()
    with tf.GradientTape() as tape:
        states = layer(x, training=True)[0]
    kept = states.numpy()[1] > 0
    assert 16 < kept.sum() < 48
    np.testing.assert_array_equal(states, [np.ones(64), 2 * kept, 4 * kept])
    gradient = tape.gradient(states, layer.weights[1])
    np.testing.assert_array_equal(np.diag(gradient), 10 * kept)  # of 2w + (2w)² at w = 1


def test_a_changed_step_does_not_inherit_the_backward_step():
    class Halved(LSTMCell):
        def step(self, x, state, recurrent):
            return super().step(x / 2, state, recurrent)

    class Renamed(GRUCell):
        pass

    assert Renamed(2).has_backward_step
    halved, plain = stack(Halved), stack("lstm")
    plain.set_weights(
        [
            w if "recurrent" in v.name else w / 2
            for v, w in zip(halved.weights, halved.get_weights(), strict=True)
        ]
    )
    np.testing.assert_allclose(gradients(halved, inputs())[1][0], gradients(plain, inputs())[1][0])


def test_bfloat16_stays_near_float32():
    exact, rough = stack("lstm", dtype="float32"), stack("lstm", dtype="mixed_bfloat16")
    found = rough(inputs("float32"), mask=MASK)
    assert found.dtype == tf.bfloat16
    np.testing.assert_allclose(
        tf.cast(found, "float32"), exact(inputs("float32"), mask=MASK), atol=0.03
    )


def test_unknown_names_are_refused():
    with pytest.raises(ValueError, match=r"Unknown cell 'lsmt'.*lstm"):
        DeepBidirectional("lsmt")
    with pytest.raises(ValueError, match="Unknown activation"):
        RNNCell(3, "swish")


def test_saved_weights_keep_their_places_in_every_keras(tmp_path):
    model = keras.Sequential([keras.Input((None, 2)), DeepBidirectional("gru", 3, depth=2)])
    model.save_weights(tmp_path / "stack.weights.h5")
    cells = model.layers[0].cells
    assert not isinstance(cells[0], list | tuple)  # which Keras 3.10 would skip
    with h5py.File(tmp_path / "stack.weights.h5") as file:
        saved = file["layers/deep_bidirectional/cells/container_1/gru_cell_1/vars/0"]
        np.testing.assert_array_equal(saved, cells[1][1].kernel)
