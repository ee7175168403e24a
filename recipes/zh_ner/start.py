"""`multi-encoder`, cut down to what Chinese needs.

Its character CNN spells out words, but a Chinese token is one character. For such a token the CNN
is only a second embedding, so the two are merged into one, and a sixth of the weights can go.
"""

from dataclasses import replace

import numpy as np

from recipes.chinese import HAN

# This many of the commonest words stay, whatever their script, for the sake of punctuation.
_COMMON_WORDS = 300


def for_chinese(encoder):
    """Return the encoder with one learned embedding for each token, and no character CNN."""
    lexicon = encoder.lexicon
    weights = {name: array.astype(np.float32) for name, array in encoder.weights.items()}
    characters = [letter for letter in lexicon.characters if ord(letter) in HAN]
    words = list(dict.fromkeys([*lexicon.words[:_COMMON_WORDS], *characters]))
    # Row 0 is for unknown words, most of which will be numbers and foreign names.
    ids = encoder.word_inputs(["Xenakis", *words])

    # The projection's rows take the features in this order.
    widths = [weights[f"{name}/embeddings"].shape[1] for name in ("words", "shapes")]
    widths.append(encoder.settings.character_units)
    for_words, for_shapes, for_spelling, for_subwords = np.split(
        weights["projection/kernel"], np.cumsum(widths)
    )
    contributions = weights["words/embeddings"][ids["word_ids"]] @ for_words
    contributions += _character_cnn(weights, ids["character_ids"]) @ for_spelling

    # Principal components give the embeddings of the old width that come closest to that sum.
    mean = contributions.mean(axis=0)
    _, _, axes = np.linalg.svd(contributions - mean, full_matrices=False)
    axes = axes[: len(for_words)]
    embeddings = (contributions - mean) @ axes.T
    # They keep their old scale, which suits the learning rate.
    scale = embeddings.std() / weights["words/embeddings"].std()

    weights = {name: weights[name] for name in weights if not name.startswith("characters/")}
    weights["words/embeddings"] = embeddings / scale
    weights["projection/kernel"] = np.vstack([axes * scale, for_shapes, for_subwords])
    weights["projection/bias"] += mean
    settings = encoder.settings.model_copy(update={"character_units": 0})
    lexicon = replace(lexicon, words=words)
    return replace(encoder, settings=settings, lexicon=lexicon, weights=weights)


def _character_cnn(weights, character_ids):
    """Do in NumPy what `layers.words.CharacterEncoder` does."""
    vectors = weights["characters/embeddings"][np.pad(character_ids, [(0, 0), (1, 1)])]
    windows = np.concatenate([vectors[:, :-2], vectors[:, 1:-1], vectors[:, 2:]], axis=2)
    return (windows @ weights["characters/kernel"]).max(axis=1)
