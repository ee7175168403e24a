"""Fitting an encoder's weights to a network with other recurrent layers.

A shallower network takes the lowest layers. A wider one fills each layer with copies of the old
units, as in Net2Net (Chen, Goodfellow and Shlens, 2016). Every weight that leaves a copy starts at
zero, so the old units compute what they did before, and training then moves the copies away from
them. Random new units scored lower on dev where examples were few.

A pretrained encoder may also hold a *boundary head* for each layer, which scores the five BIOES
parts of an entity of any type. A new tagger's head starts as copies of it, so from the first step
it ranks the words of names above others, and tells a name's first word from its last.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from ner_app.encoder.encoder import Encoder, Weights
from ner_app.settings import CELL_NAMES, LabellingSettings

#: A run may choose other values of these than its encoder has.
RECURRENT_SETTINGS = ("cell", "activation", "layers", "units", "one_direction")
# This matches the name of a recurrent cell's weight, such as "backward_1/kernel".
_CELL_WEIGHT = re.compile(r"(?:forward|backward)_(?P<layer_index>\d+)/(?P<weight_name>.+)")
_PAIR_LAYERS = ("token_pairs/", "pair_projection/")

# A boundary head's columns are Outside, Beginning, Inside, End and Single, in this order.
_BOUNDARY_PARTS = "OBIES"


def without_layers(weights: Weights) -> Weights:
    """Return the weights of the word features and of their projection."""
    kept = {}
    for name, array in weights.items():
        if not (_CELL_WEIGHT.match(name) or name.startswith("boundaries_")):
            kept[name] = array
    return kept


def kept_layers(encoder: Encoder, settings: LabellingSettings) -> int:
    """Count the encoder's recurrent layers that fit a network with these settings."""
    old = encoder.settings
    for name in ("cell", "activation", "one_direction"):
        if getattr(old, name) != getattr(settings, name):
            return 0
    # The layout of the weights is known only for our own cells.
    can_widen = old.cell in CELL_NAMES and settings.units > old.units
    if settings.units != old.units and not can_widen:
        return 0
    has_layers = any(map(_CELL_WEIGHT.match, encoder.weights))
    return min(old.layers, settings.layers) if has_layers else 0


def fitted_weights(encoder: Encoder, settings: LabellingSettings) -> Weights:
    """Return those of the encoder's weights that a network with these settings starts from."""
    weights = without_layers(encoder.weights)
    if settings.pair_units != encoder.settings.pair_units:
        weights = {name: weights[name] for name in weights if not name.startswith(_PAIR_LAYERS)}
    layer_count = kept_layers(encoder, settings)
    old_units = encoder.settings.units
    for name in sorted(encoder.weights):
        match = _CELL_WEIGHT.match(name)
        if not match or int(match["layer_index"]) >= layer_count:
            continue
        weights[name] = encoder.weights[name]
        if settings.units != old_units:
            # The first layer's kernel takes word vectors, whose width does not change. Every other
            # matrix takes the outputs of recurrent units, so it needs more input rows too.
            reads_words = match["layer_index"] == "0" and match["weight_name"] == "kernel"
            if weights[name].ndim == 2 and not reads_words:
                weights[name] = _pad_input_rows(weights[name], old_units, settings.units)
            weights[name] = _with_copied_units(weights[name], old_units, settings.units)
    return weights


def boundary_head(level: int, tags: Sequence[str], head: Mapping[str, np.ndarray]) -> Weights:
    """Average a tagging head's `kernel` and `bias` over its types, into a boundary head.

    For example, the column for `B` is the mean of those for `B-PER`, `B-LOC` and so on. `level` is
    the index of the recurrent layer that the head reads. The result is empty unless the tags are
    BIOES, and have all five prefixes.
    """
    prefixes = np.array([tag.partition("-")[0] for tag in tags])
    if set(prefixes) != set(_BOUNDARY_PARTS):
        return {}
    weights = {}
    for name, array in head.items():
        columns = [array[..., prefixes == prefix].mean(axis=-1) for prefix in _BOUNDARY_PARTS]
        weights[f"boundaries_{level}/{name}"] = np.stack(columns, axis=-1)
    return weights


def first_tagger_head(
    encoder: Encoder, settings: LabellingSettings, tags: Sequence[str]
) -> Weights:
    """Return the first weights of a head for these BIOES tags, if a boundary head fits."""
    # Use the boundary head of the highest layer that is kept. If none is kept, the index is -1,
    # and no weight has that name.
    top_layer_index = kept_layers(encoder, settings) - 1
    boundaries = f"boundaries_{top_layer_index}"
    if f"{boundaries}/kernel" not in encoder.weights or settings.dense_layers:
        return {}
    # Each tag copies the column of its prefix, so `B-PER` and `B-LOC` both copy that of `B`.
    columns = [_BOUNDARY_PARTS.index(tag[0]) for tag in tags]
    kernel = encoder.weights[f"{boundaries}/kernel"][:, columns]
    return {
        "head/kernel": _pad_input_rows(kernel, encoder.settings.units, settings.units),
        "head/bias": encoder.weights[f"{boundaries}/bias"][columns],
    }


def _pad_input_rows(matrix: np.ndarray, old_units: int, units: int) -> np.ndarray:
    """Pad `[directions * old_units, outputs]` with zeros to `[directions * units, outputs]`.

    Each direction has its own block of rows, and the new rows go at the end of each block.
    """
    by_direction = matrix.reshape(-1, old_units, matrix.shape[1])
    padded = np.pad(by_direction, [(0, 0), (0, units - old_units), (0, 0)])
    return padded.reshape(-1, matrix.shape[1])


def _with_copied_units(weight: np.ndarray, old_units: int, units: int) -> np.ndarray:
    """Widen the last axis of a matrix or a bias, from `gates * old_units` to `gates * units`.

    Each gate has its own block of columns, in which unit `j` copies the old unit `j % old_units`.
    """
    input_shape = weight.shape[:-1]  # This is empty for a bias.
    by_gate = weight.reshape(*input_shape, -1, old_units)
    originals = np.arange(units) % old_units
    return by_gate[..., originals].reshape(*input_shape, -1)
