"""Trains one model after another on a growing set of labels, in seconds each.

Every model starts from the same pretrained weights. Going on from the last model would be quicker,
but it would overfit the first labels, and remember those that were undone.

Tracing and compiling TensorFlow's step costs a third of a round, and each trace holds on to some
memory for good. So a round puts the variables back to their first values and uses the same step
again, for as long as the network can stay the same.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from ner_app.api.starting import Job
from ner_app.errors import TrainingError
from ner_app.formats.corpus import Corpus
from ner_app.store.model import Calibration, Model
from ner_app.system import need_tensorflow
from ner_app.task import LabellingTask
from ner_app.tasks import get_task
from ner_app.training.fine_tuning import FRESH, Start, is_fresh
from ner_app.training.run import Output, Run
from ner_app.training.training_set import GoldSet

# A round reads its data this many times, but stops at the budget of tokens if that comes first.
_MOST_EPOCHS = 20
_TOKEN_BUDGET = 35_000
# Data that is too large for the budget is still read this many times.
_FEWEST_EPOCHS = 4
# A round takes at least this many steps, and more where a step would pass this many tokens.
_FEWEST_STEPS = 150
_TOKENS_A_STEP = 400
# So short a run needs a higher rate and less noise than `train` has.
_SETTINGS = {"learning_rate": 0.004, "dropout": 0.3}
# When the data has grown by this factor, the vocabulary and the number of steps are chosen anew.
_GROWTH_TO_REBUILD = 3


class Learner:
    """Makes a model of the labels so far.

    Args:
        sample: Some of the unlabelled texts, whose language chooses the encoder.
        from_model: What to start from instead, as for `train`.
    """

    def __init__(self, task: LabellingTask, sample: Sequence[str], from_model: str | None) -> None:
        self._task = task
        self._job = Job(out=None, resume=False, overwrite=False, options=_SETTINGS, config=None)
        self._start: Start | None = None
        self._compiled: _CompiledNetwork | None = None
        #: The model that was given to start from, if it is of this task and so can answer already.
        self.first_model: Model | None = None

        if from_model is None:
            # With so few labels a classifier gains too, so it takes the same encoder as a tagger.
            tagger_start = self._job.default_start(get_task("ner"), sample)
            from_model = tagger_start.name if tagger_start else FRESH
        if not is_fresh(from_model):
            base = self._job.stored_model(from_model)
            self._start = self._job.named_start(task, base, from_model, replace_labels=True)
            if base.task.name == task.name:
                self.first_model = replace(base, rules=None)

    def train(self, corpus: Corpus) -> Model:
        """Return a model of these examples. It is not calibrated."""
        compiled = self._compiled
        data = compiled.encode(corpus) if compiled else None
        if compiled is None or data is None:
            model, data = self._untrained(corpus)
            steps = max(_FEWEST_STEPS, _tokens_to_read(data) // _TOKENS_A_STEP)
            compiled = _CompiledNetwork(model, steps, len(corpus.examples))
            self._compiled = compiled

        model = data.initialised(compiled.fit(data))
        sources = {"Started from": self._start.name} if self._start else {}
        sources["Data"] = f"{len(corpus.examples):,} texts, answered on the page for labelling"
        origin = model.origin.model_copy(update={"sources": sources})
        return replace(model, origin=origin, calibration=Calibration())

    def _untrained(self, corpus: Corpus) -> tuple[Model, Any]:
        """Return the model with its first weights, as `train` would make it, and its data."""
        settings = self._job.settings(self._task, self._start, len(corpus.examples))
        # This run only prepares the model, so it never writes to its folder.
        run = Run(self._task, {}, settings, Output(Path(), is_temporary=True))
        # Naming the corpus as the dev set keeps any of it from being set aside. No epoch is scored.
        if self._start:
            return self._start.prepare(run, corpus, dev=corpus)
        return run.afresh(corpus, dev=corpus)


def _token_count(data: GoldSet) -> int:
    return sum(map(len, data.gold.sequences))


def _tokens_to_read(data: GoldSet) -> int:
    """Return how many tokens a round reads, over all its epochs."""
    tokens = _token_count(data)
    return int(np.clip(_TOKEN_BUDGET, _FEWEST_EPOCHS * tokens, _MOST_EPOCHS * tokens))


class _CompiledNetwork:
    """An untrained model's network and optimiser, which can be trained again and again."""

    def __init__(self, model: Model, steps: int, example_count: int) -> None:
        need_tensorflow(model.task.directions(model.settings))
        from ner_app.training.optimiser import Optimiser
        from ner_app.training.workers import Workers

        self.model = model
        self._steps = steps
        self._example_count = example_count
        self._network = model.task.network(model)
        layers = self._network.build()
        objective = self._network.objective(layers)
        self._optimiser = Optimiser(layers, objective, model.settings, steps, Workers())
        self._first_state = {name: value.numpy() for name, value in self._optimiser.state().items()}

    def encode(self, corpus: Corpus) -> GoldSet | None:
        """Return the corpus as ids, or None if it has other labels or has outgrown the network."""
        if len(corpus.examples) >= _GROWTH_TO_REBUILD * self._example_count:
            return None
        model = self.model
        task = cast(LabellingTask, model.task)
        encoded = task.encoded_data(corpus, model.settings, model.lexicon.tokenizer)
        if encoded.labels != model.labels:
            return None
        return GoldSet(encoded, (), model.settings, model.lexicon)

    def fit(self, data: GoldSet) -> Model:
        """Train from the first weights, and return the model with the last averaged ones."""
        for name, variable in self._optimiser.state().items():
            variable.assign(self._first_state[name])

        # The number of steps is compiled into the schedule, so the batch size is what varies.
        epochs = _tokens_to_read(data) / _token_count(data)
        batch_size = math.ceil(epochs * len(data.gold.sequences) / self._steps)
        batches = data.batches(batch_size)
        for step in range(self._steps):
            loss, norm, _ = self._optimiser.step([batches(step)])
            if not math.isfinite(loss + norm):
                raise TrainingError(f"The loss became NaN or infinite at step {step + 1}.")

        weights = self._optimiser.averaged_weights()
        weights |= self._network.decoding_weights(weights)
        schedule = {"epochs": math.ceil(epochs), "batch_size": batch_size}
        settings = self.model.settings.model_copy(update=schedule)
        return replace(self.model, weights=weights, settings=settings)
