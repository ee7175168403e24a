"""Rebuild models/zh-ner: python -m recipes.zh_ner CORPORA_FOLDER

It trains in stages, each from the one before. The first two read much model-labelled text, and the
third is mostly GSDSimp. The last makes the tagger sure that everyday words are no names, since
redaction removes even an unlikely name.
"""

import random
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import ner_app
from ner_app.store.model import Origin
from recipes import shipping
from recipes.zh_ner import dictionary, start, texts


class Stage(NamedTuple):
    """One pass over a mixture of texts."""

    name: str
    learning_rate: float
    wikipedia: float  # the share of the model-labelled sentences
    gold: int  # copies of GSDSimp
    renamed: int  # further copies, with other names in them
    written: int  # texts from the templates
    nameless: int = 0  # further such texts, without names


STAGES = (
    Stage("zh-ner-stage-1", 0.003, wikipedia=1, gold=1, renamed=3, written=32_000),
    Stage("zh-ner-stage-2", 0.0025, wikipedia=1, gold=2, renamed=3, written=28_000),
    Stage("zh-ner-stage-3", 0.001, wikipedia=0.1, gold=3, renamed=1, written=10_000),
    Stage("zh-ner-stage-4", 0.001, wikipedia=0.02, gold=1, renamed=0, written=5000, nameless=8000),
)


def gather(corpora, stage, wikipedia, names):
    """Return a stage's examples. Each stage draws new names and new texts from the templates."""
    rng = random.Random(STAGES.index(stage))
    gold = texts.gold(corpora, "train")
    return [
        *wikipedia[: round(stage.wikipedia * len(wikipedia))],
        *gold * stage.gold,
        *texts.renamed(gold * stage.renamed, names, rng),
        *texts.written(stage.written, stage.nameless, names, rng),
    ]


def train(corpora, stage, examples, from_model):
    """Train one stage, and return its folder."""
    out = shipping.RUNS / stage.name
    ner_app.train(
        "ner",
        examples,
        dev=texts.gold(corpora, "dev"),
        out=out,
        from_model=from_model,
        config=Path(__file__).with_name("settings.toml"),
        learning_rate=stage.learning_rate,
        resume=True,
    )
    return out


def with_all_stages_named(model):
    """Have the card describe the whole training, since a run records only its own stage."""
    sources = model.origin.sources | {
        "Started from": "multi-encoder",
        "Labelled data": f"{len(STAGES)} stages of mostly model-labelled text, described below",
    }
    return replace(model, origin=Origin(sources=sources))


def main(corpora):
    corpora = Path(corpora)
    wikipedia = texts.wikipedia(corpora)
    names = dictionary.known_names(corpora)
    encoder = start.for_chinese(ner_app.load_encoder("multi-encoder"))
    model = ner_app.save_encoder(encoder, shipping.RUNS / "chinese-encoder", overwrite=True)
    for stage in STAGES:
        model = train(corpora, stage, gather(corpora, stage, wikipedia, names), model)
    shipping.ship(model, "zh-ner", with_all_stages_named)


if __name__ == "__main__":
    main(*sys.argv[1:])
