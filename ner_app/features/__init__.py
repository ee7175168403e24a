"""The registry of word features: the inputs that are joined to make a word's vector."""

from collections.abc import Sequence

from ner_app.features.characters import Characters
from ner_app.features.feature import WordFeature, Words
from ner_app.features.frozen_vectors import FrozenVectors
from ner_app.features.learned_words import LearnedWords
from ner_app.features.lexicon import Lexicon, WordArrays
from ner_app.features.shape import WordShape
from ner_app.features.subwords import Subwords
from ner_app.settings import Settings

FEATURES: dict[str, WordFeature] = {}


def register_feature(feature: WordFeature) -> None:
    """A model uses it when its name is in the setting `extra_features`."""
    FEATURES[feature.name] = feature


def features_for(settings: Settings, lexicon: Lexicon) -> list[WordFeature]:
    """In the order of the projection's weights, which the order of registering must not affect."""
    named = [*_BUILT_IN, *(FEATURES[name] for name in settings.extra_features)]
    return [feature for feature in dict.fromkeys(named) if feature.is_used(settings, lexicon)]


def encode_words(
    features: Sequence[WordFeature], lexicon: Lexicon, spelt: Sequence[str]
) -> WordArrays:
    """The network's inputs for these words."""
    words = Words(spelt, lexicon.tokenizer)
    return {feature.name: feature.encode(lexicon, words) for feature in features}


_BUILT_IN = LearnedWords(), WordShape(), Characters(), FrozenVectors(), Subwords()
