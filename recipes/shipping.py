"""Training a recipe's model, and putting it in models/."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from ner_app.formats.corpus import Corpus
from ner_app.store.folder import CARD, read_model, write_model
from ner_app.store.model import Origin
from ner_app.system import shipped_models, start_tensorflow
from ner_app.tasks import TASKS, get_task
from ner_app.tasks.config import make_settings
from ner_app.tasks.ner.training import TaggingData
from ner_app.text.tokenizer import Tokenizer
from ner_app.training.data_sources import fingerprint
from ner_app.training.fine_tuning import extended
from ner_app.training.run import Output, Run
from ner_app.training.training_set import GoldSet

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


def settings(task, recipe, changes):
    return make_settings(task, changes, recipe / "settings.toml")


def train(task, encoded, corpus, dev, settings, out, start=None):
    """`start` is a model whose weights it begins with. A killed run goes on from its checkpoint."""
    output = Output(out, resume=True, overwrite=True, tasks=TASKS)
    run = Run(get_task(task), {"data": fingerprint(corpus)}, settings, output)
    tokens = sum(map(len, encoded.sequences))
    sources = {
        "Data": f"{len(corpus.examples):,} examples of {tokens:,} tokens, most of them "
        "model-labelled",
        "Dev set": f"{len(dev):,} examples",
    }
    out.mkdir(parents=True, exist_ok=True)
    if run.begin():
        data = GoldSet(encoded, dev, settings)
        if start:
            data = GoldSet(encoded, dev, settings, extended(start.lexicon, data.lexicon))
            sources["Started from"] = f"its first release, which had {start.origin.sources['Data']}"
        data.sources = sources
        start_tensorflow()
        model = run.prepare(data)
        if start:
            model = replace(
                model, weights=start.weights | start.encoder.with_lexicon(data.lexicon).weights
            )
        run.save(run.train(model, data))


def train_tagger(examples, dev, settings, out, tokenizer=None):
    corpus = Corpus(examples, out.name)
    tokenizer = tokenizer or Tokenizer.build(settings.split_characters)
    train("ner", TaggingData(corpus, settings, tokenizer), corpus, dev, settings, out)


def ship(trained, name, last_change=lambda model: model):
    """Put a trained model in models/, under the share-alike terms of what it learned from."""
    model = last_change(read_model(trained, TASKS))
    origin = Origin(sources=model.origin.sources, notices=(_NOTICE.format(name=name),))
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
