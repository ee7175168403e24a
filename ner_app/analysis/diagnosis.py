"""What `diagnose` returns: gradient flow, gates and how training went, with a verdict on each.

`gradient_flow` does the measuring. It needs TensorFlow, and this module does not.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ner_app.display import pages
from ner_app.display.blocks import Block, Figure, HeatMap, Lines, Series, Shown, Table
from ner_app.runtime.predictor import Record
from ner_app.store.model import Epoch
from ner_app.system import replacing

# Through time, a gradient is lost under the first of these norms, and explodes over the second.
_VANISHED_NORM = 1e-3
_EXPLODED_NORM = 1e3
# One that is lost within this many steps "vanishes", and one that is lost later "fades".
_NEAR_DISTANCE = 20
_SHOWN_DISTANCES = (1, 5, 10, 20, 50, 100)

# In training, a step explodes if its norm is this many times the usual one.
_SPIKE_RATIO = 100
# A gradient with a norm under this hardly changes the weights.
_NEGLIGIBLE_NORM = 1e-5

_STATE_JACOBIAN = "‖∂h_t/∂h_k‖"
_MEMORY_JACOBIAN = "‖∂c_t/∂c_k‖"
_DISTANCE = "Distance t − k"


@dataclass(frozen=True)
class CellView:
    """One layer in one direction. Norms are by distance t − k, from 0, where t is its last step."""

    name: str
    tokens: list[str]
    gates: dict[str, np.ndarray]  # `[tokens, units]`, in the text's order
    norms: np.ndarray  # ‖∂h_t/∂h_k‖
    memory_norms: np.ndarray | None  # ‖∂c_t/∂c_k‖, for an LSTM
    bound: np.ndarray | None  # (βW βh)^(t−k), for the plain cell
    spectral_radius: float | None
    # These are `[tokens, units]`, like the gates. An older pickle has neither.
    states: np.ndarray | None = None  # h, after each token
    memories: np.ndarray | None = None  # c, for an LSTM

    @property
    def verdict(self) -> str:
        """What becomes of the gradient of the state h, whose norms are `norms`."""
        return _flow_verdict(self.norms)

    @property
    def memory_verdict(self) -> str | None:
        """What becomes of the gradient of an LSTM's memory c, which often lasts far longer."""
        return None if self.memory_norms is None else _flow_verdict(self.memory_norms)


def _flow_verdict(norms: np.ndarray) -> str:
    """Describe norms `[distances]` in a few words."""
    # On an array of booleans, `argmax` gives the index of the first True.
    has_exploded = norms > _EXPLODED_NORM
    if has_exploded.any():
        return f"explodes: over {_EXPLODED_NORM:g} after {has_exploded.argmax()} steps"
    has_vanished = norms < _VANISHED_NORM
    if not has_vanished.any():
        return f"lasts all {len(norms) - 1} steps"
    if not has_vanished[-1]:
        return f"dips under {_VANISHED_NORM:g} at {has_vanished.argmax()} steps, then rises"
    # The gradient is lost one step after the last distance at which it was still large enough.
    lost_at = np.flatnonzero(~has_vanished)[-1] + 1
    verb = "vanishes" if lost_at <= _NEAR_DISTANCE else "fades"
    return f"{verb}: under {_VANISHED_NORM:g} after {lost_at} steps"


@dataclass(frozen=True)
class TrainingView:
    """The whole gradient's norm before clipping, at up to 200 of the steps of training."""

    steps: list[int]
    norms: list[float]
    largest: float  # the largest norm of any step, sampled or not
    threshold: float  # the norm at which gradients were clipped
    clipped_share: float  # the fraction of all steps that were clipped
    verdict: str

    @classmethod
    def of(cls, history: Sequence[Epoch], threshold: float) -> "TrainingView | None":
        """Read a model's history, given the norm at which its gradients were clipped."""
        if not history:
            return None
        samples = [sample for epoch in history for sample in epoch.get("gradient_norms", ())]
        if not samples:  # an older history has only each epoch's mean
            samples = [(epoch["step"], epoch["gradient_norm"]) for epoch in history]
        steps = [step for step, _ in samples]
        norms = [norm for _, norm in samples]
        largest = max(norms + [epoch.get("largest_gradient_norm", 0) for epoch in history])
        clipped_share = float(np.mean([epoch["clipped_share"] for epoch in history]))
        verdict = _training_verdict(history, norms, largest, threshold)
        return cls(steps, norms, largest, threshold, clipped_share, verdict)


def _training_verdict(
    history: Sequence[Epoch], norms: Sequence[float], largest: float, threshold: float
) -> str:
    """Say whether gradients exploded or vanished in training, and what to do about it."""
    # The early norm is the median over the first tenth of training. The usual norm is taken to be
    # at least a tenth of the clipping threshold, so a rise from a tiny norm is not called a spike.
    early_norm = float(np.median(norms[: len(norms) // 10 + 1]))
    usual_norm = max(early_norm, float(np.median(norms)), threshold / 10)
    if largest > _SPIKE_RATIO * usual_norm:
        return (
            f"Gradients exploded in training: the norm reached {largest:.3g}, from "
            f"{early_norm:.3g} at first. Lower --learning-rate or --clip-norm, or use a gated cell."
        )
    # The loss counts as high if it has not halved since the first epoch.
    is_loss_high = history[-1]["loss"] > history[0]["loss"] / 2
    if history[-1]["gradient_norm"] < _NEGLIGIBLE_NORM and is_loss_high:
        return (
            "Gradients vanished in training while the loss was still high. Use a gated cell, "
            "tanh, or fewer layers."
        )
    return "Gradients neither vanished nor exploded in training."


@dataclass(frozen=True, repr=False)
class Diagnosis(Shown):
    """What a model's cells do on one text, and what its gradients did in training."""

    text: str
    cells: list[CellView]
    training: TrainingView | None

    def to_dict(self) -> Record:
        """Return the object that `diagnose --json` prints. Its gates are means over the units."""
        return {
            "text": self.text,
            "cells": [_cell_record(cell) for cell in self.cells],
            "training": asdict(self.training) if self.training else None,
        }

    @property
    def figures(self) -> dict[str, Figure]:
        """`flow`, `gates` and `training`, where the model has them. Each shows in a notebook."""
        figures = [self._flow_figure(), self._gates_figure(), self._training_figure()]
        return {figure.name: figure for figure in figures if figure.panels}

    def save(self, folder: str | Path) -> list[Path]:
        """Write each figure as a PNG, and a page that has everything. Return the files' paths."""
        from ner_app.display.drawing import draw

        image_paths = []
        for name, figure in self.figures.items():
            path = Path(folder, f"{name}.png")
            picture = draw(figure, "png")
            with replacing(path) as new_path:
                new_path.write_bytes(picture)
            image_paths.append(path)
        page_path = Path(folder, "diagnosis.html")
        pages.save(page_path, "Gradients and gates", self.blocks())
        return [*image_paths, page_path]

    def blocks(self) -> list[Block]:
        notes = []
        for cell in self.cells:
            if cell.bound is not None and len(cell.bound) > 1:
                notes.append(
                    f"{cell.name.capitalize()}: the recurrent matrix's spectral radius is "
                    f"{cell.spectral_radius:.3g}, and βW βh is {cell.bound[1]:.3g}."
                )
        if self.training:
            notes.append(
                f"{self.training.verdict} Clipping at {self.training.threshold:g} applied to "
                f"{self.training.clipped_share:.1%} of the steps."
            )
        tables = [_norm_table("The norm of ∂h_t/∂h_k, by distance", self._state_norms())]
        if memory_norms := self._memory_norms():
            tables.append(_norm_table("The norm of ∂c_t/∂c_k, by distance", memory_norms))
        return [f"Text: {self.text}", *tables, "\n".join(notes), *self.figures.values()]

    def _state_norms(self) -> dict[str, np.ndarray]:
        return {cell.name: cell.norms for cell in self.cells}

    def _memory_norms(self) -> dict[str, np.ndarray]:
        return {
            cell.name: cell.memory_norms for cell in self.cells if cell.memory_norms is not None
        }

    def _flow_figure(self) -> Figure:
        state_series = [_by_distance(name, norms) for name, norms in self._state_norms().items()]
        for cell in self.cells:
            if cell.bound is not None:
                state_series.append(_by_distance(f"bound, {cell.name}", cell.bound, is_guide=True))
        panels = [Lines(_DISTANCE, _STATE_JACOBIAN, state_series, is_logarithmic=True)]

        memory_series = [_by_distance(name, norms) for name, norms in self._memory_norms().items()]
        if memory_series:
            panels.append(Lines(_DISTANCE, _MEMORY_JACOBIAN, memory_series, is_logarithmic=True))
        return Figure("flow", "How much of a gradient goes back through time", panels)

    def _gates_figure(self) -> Figure:
        panels = []
        for cell in self.cells:
            if cell.gates:
                means = [gate.mean(axis=1) for gate in cell.gates.values()]
                panels.append(HeatMap(cell.name, list(cell.gates), cell.tokens, means))
        return Figure("gates", "Each gate's mean over its units: 0 is shut and 1 is open", panels)

    def _training_figure(self) -> Figure:
        panels = []
        if training := self.training:
            norms = Series("before clipping", training.steps, training.norms)
            threshold = Series(
                f"clipping threshold, passed in {training.clipped_share:.1%} of steps",
                x=[0, training.steps[-1]],
                y=[training.threshold, training.threshold],
                is_guide=True,
            )
            panels.append(Lines("Step", "Gradient norm", [norms, threshold], is_logarithmic=True))
        return Figure("training", "The gradient through training", panels)


def _cell_record(cell: CellView) -> Record:
    record = {
        name: value.tolist() if isinstance(value, np.ndarray) else value
        for name, value in vars(cell).items()
        if name not in ("states", "memories")  # A mean over their units would say nothing.
    }
    record["gates"] = {name: gate.mean(axis=1).tolist() for name, gate in cell.gates.items()}
    record["verdict"] = cell.verdict
    record["memory_verdict"] = cell.memory_verdict
    return record


def _by_distance(name: str, norms: np.ndarray, is_guide: bool = False) -> Series:
    return Series(name, range(len(norms)), norms, is_guide)


def _norm_table(title: str, norms_by_cell: dict[str, np.ndarray]) -> Table:
    """Show each cell's norms at a few distances, beside the verdict on those same norms."""
    longest = max(map(len, norms_by_cell.values()))
    distances = [distance for distance in _SHOWN_DISTANCES if distance < longest]
    rows = []
    for name, norms in norms_by_cell.items():
        shown = [
            f"{norms[distance]:.2g}" if distance < len(norms) else "" for distance in distances
        ]
        rows.append([name, *shown, _flow_verdict(norms)])
    return Table(title, ["Cell", *map(str, distances), "The gradient"], rows)
