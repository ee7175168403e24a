"""Putting a recipe's trained model in models/."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from ner_app.store.folder import CARD, read_model, write_model
from ner_app.store.model import Origin
from ner_app.system import shipped_models
from ner_app.tasks import TASKS

RUNS = Path("runs/recipes")
_WRITTEN_PART = "\n## Data and credit\n"  # of a shipped card; all above it is filled in by the run
_NOTICE = (
    "These weights are, or were made from, ner-app's {name}, which learned from share-alike text. "
    "They are under [CC BY-SA 4.0](https://creativecommons.org/licenses/by-sa/4.0/): whoever "
    "shares them, or a model made from them, must keep this notice and that licence. Credit goes "
    "to ner-app's authors and to the sources in {name}'s own card."
)
logging.getLogger("ner_app").addHandler(logging.StreamHandler())
logging.getLogger("ner_app").setLevel(logging.INFO)


def ship(trained, name, last_change=lambda model: model):
    """Put a trained model in models/, under the share-alike terms of what it learned from."""
    model = last_change(read_model(trained, TASKS))
    # A recipe gives its examples as a list, which has no name for the card.
    sources = {
        heading: text.replace("<data>", "the sources below")
        for heading, text in model.origin.sources.items()
    }
    origin = Origin(sources=sources, notices=(_NOTICE.format(name=name),))
    _write_shipped(replace(model, origin=origin), name)


def ship_encoder(trained, name, tokenizer=None):
    """Put an encoder in models/. It has no notice, so it binds no model that starts from it."""
    model = read_model(trained, TASKS)
    lexicon = replace(model.lexicon, tokenizer=tokenizer or model.lexicon.tokenizer)
    _write_shipped(replace(model, lexicon=lexicon), name)


def _write_shipped(model, name):
    """Write the weights in 16 bits, and keep the part of the card that a run does not fill in."""
    folder = shipped_models() / name
    written = (folder / CARD).read_text(encoding="utf-8").partition(_WRITTEN_PART)[2]
    weights = {}
    for weight_name, array in model.weights.items():
        weights[weight_name] = array.astype(np.float16) if array.dtype.kind == "f" else array
    write_model(replace(model, weights=weights), folder, shares_tables=True)
    with (folder / CARD).open("a", encoding="utf-8") as card:
        card.write(_WRITTEN_PART + written)
