"""A model's card: one page on what it is, what it learned from, and how well it did."""

import json
import re
from collections.abc import Iterator

from ner_app.store.model import Model

_PRIVACY = (
    "**The vocabulary holds words of the training text**, and the weights can betray more of it. "
    "Share this folder and its exports only with people who may read that text."
)


def card(model: Model, name: str) -> str:
    """Return the card in Markdown."""
    return "\n\n".join(_paragraphs(model, name)) + "\n"


def _paragraphs(model: Model, name: str) -> Iterator[str]:
    settings = model.settings
    origin = model.origin
    lexicon = model.lexicon
    task = model.task
    directions = "forward" if task.directions(settings) == 1 else "bidirectional"
    weights = sum(array.size for array in model.weights.values())
    frozen = ""
    if lexicon.vectors:
        frozen += f", beside frozen vectors for {len(lexicon.vectors.words):,}"
    if lexicon.cased:
        frozen += f" and for {len(lexicon.cased.codes) - 1:,} cased spellings"
    if lexicon.subwords:
        frozen += f", beside frozen vectors for {len(lexicon.subwords.words):,} subwords"
    yield f"# {_plain(name)}"
    yield f"{task.noun.capitalize()}, trained with ner-app."
    yield _listed(
        {
            "Labels": ", ".join(map(_plain, model.labels if task.has_labels else ())),
            "Rules": _plain(str(model.rules or "")),
            "Network": f"{directions} {_plain(settings.cell)}, {settings.layers} × "
            f"{settings.units} units, {weights:,} trained weights",
            settings.vocabulary_unit.capitalize(): f"{len(lexicon.words):,} learned{frozen}",
            "Scripts": ", ".join(map(str.title, lexicon.scripts)),
            **{role: _plain(source) for role, source in origin.sources.items()},
            "Training": _training(model),
        }
    )
    yield _PRIVACY
    yield "`manifest.json` has every setting, and `history.json` a record of each epoch."
    if origin.notices:
        yield "## Licence"
        yield from origin.notices


def _training(model: Model) -> str:
    """Describe the run, or return nothing for a model that has no dev score."""
    if "dev_score" not in model.scores:
        return ""
    metric = model.metric
    score = metric.as_shown(model.scores["dev_score"])
    return (
        f"{len(model.history)} epochs with seed {model.settings.seed}. Epoch "
        f"{model.scores['epoch']:.0f} was kept, at {score:.1f} on dev "
        f"({metric.description}). Dev chose it, so new text will tend to score worse."
    )


def _listed(facts: dict[str, str]) -> str:
    return "\n".join(f"- **{name}:** {fact}" for name, fact in facts.items() if fact)


def _plain(text: str) -> str:
    """Escape users' text, which Markdown must not take for markup."""
    return re.sub(r"[\\`*_\[\]<>&|#!~]", r"\\\g<0>", " ".join(text.split()))


def with_hub_metadata(model: Model, text: str, name: str) -> str:
    """Make the card the hub's README, with the YAML that the hub sorts by and an example."""
    task = model.task
    notices = " ".join(model.origin.notices)
    metadata = {
        "library_name": "ner-app",
        "pipeline_tag": task.pipeline_tag,
        "tags": ["ner-app", "keras", "rnn", model.settings.cell],
        "license": "cc-by-sa-4.0" if "CC BY-SA 4.0" in notices else None,
    }
    # JSON's values are YAML too.
    header = "".join(f"{key}: {json.dumps(value)}\n" for key, value in metadata.items() if value)
    usage = f"```python\nimport ner_app\n\nmodel = ner_app.load({json.dumps(name)})\n```"
    return f"---\n{header}---\n\n{text}\n## Use\n\n{usage}\n"
