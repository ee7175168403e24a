"""The step loop, for every task."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import keras

from ner_app.errors import TrainingError
from ner_app.settings import Settings
from ner_app.training.batches import BatchSource
from ner_app.training.checkpoint import Arrays, Checkpoint, Progress
from ner_app.training.optimiser import Optimiser


def fit(
    network: keras.Model,
    batches: BatchSource,
    score: Callable[[Arrays], float],
    settings: Settings,
    steps: int,
    checkpoint: Checkpoint,
    path: Path,
    report: Callable[[Progress], None],
) -> None:
    """Carry `checkpoint` on to the last step, writing it to `path` on the way."""
    optimiser, progress = Optimiser(network, settings, steps), checkpoint.progress
    variables = optimiser.state()
    for name, value in checkpoint.state.items():
        variables[name].assign(value)

    while progress.step < steps:
        started, batch = time.perf_counter(), batches(progress.step)
        loss, norm = optimiser.step(batch)
        progress.step += 1
        if not math.isfinite(loss + norm):
            raise TrainingError(
                f"The loss or its gradient became NaN or infinite at step {progress.step}: lower "
                f"--learning-rate (now {settings.learning_rate:g}) or --clip-norm, use a gated "
                "cell, or train in float32."
            )
        progress.add(
            steps=1,
            loss=loss,
            norm=norm,
            clipped=norm > settings.clip_norm,
            tokens=int((batch["tokens"] >= 0).sum()),
            seconds=time.perf_counter() - started,
        )

        epoch_ended = progress.step % batches.steps_an_epoch == 0
        if epoch_ended:
            weights = optimiser.averaged_weights()
            if _end_epoch(progress, score(weights)):
                checkpoint.best = weights
        report(progress)
        if epoch_ended or progress.step % settings.checkpoint_steps == 0:
            checkpoint.state = {name: variable.numpy() for name, variable in variables.items()}
            checkpoint.write(path)


def _end_epoch(progress: Progress, dev_score: float) -> bool:
    """Add the epoch to the history, and say whether it is the best. Of equals, the later wins."""
    totals, progress.totals = progress.totals, {}
    progress.history.append(
        {
            "epoch": len(progress.history) + 1,
            "step": progress.step,
            "loss": totals["loss"] / totals["steps"],
            "dev_score": dev_score,
            "gradient_norm": totals["norm"] / totals["steps"],
            "clipped_share": totals["clipped"] / totals["steps"],
            "tokens_per_second": totals["tokens"] / totals["seconds"],
        }
    )
    return dev_score == max(epoch["dev_score"] for epoch in progress.history)
