"""What `evaluate` returns. Every score is a fraction from 0 to 1."""

from dataclasses import asdict, dataclass
from typing import Any

from ner_app.analysis.mistakes import ClassMistake, EntityMistake, Mistakes
from ner_app.display.shown import Shown
from ner_app.display.tables import Block, confusion_table, label_table
from ner_app.scoring.classes import ClassScores
from ner_app.scoring.entities import MODE, EntityScores


class _Report(Shown):
    def to_dict(self) -> dict[str, Any]:
        """The object that `evaluate --json` prints: every figure, and no text from the data."""
        figures = {name: value for name, value in vars(self).items() if name != "mistakes"}
        figures["labels"] = {name: asdict(scores) for name, scores in figures["labels"].items()}
        return figures


@dataclass(frozen=True, repr=False)
class EntityReport(_Report, EntityScores):
    calibration_error: float
    texts: int
    unreachable: int  # gold entities whose edges fall inside a token
    mistakes: Mistakes[EntityMistake]
    mode: str = MODE

    def blocks(self) -> list[Block]:
        rows = [*self.labels.items(), ("All (micro)", self)]
        summary = (
            f"F1 {self.f1:.2%} on {self.texts:,} texts; "
            f"calibration error {self.calibration_error:.3f}"
        )
        if self.unreachable:
            summary += f"\nGold entities that cut a token, counted as missed: {self.unreachable:,}"
        return [summary, label_table(f"Exact spans ({self.mode})", rows)]


@dataclass(frozen=True, repr=False)
class ClassReport(_Report, ClassScores):
    calibration_error: float
    texts: int
    mistakes: Mistakes[ClassMistake]

    def blocks(self) -> list[Block]:
        return [
            f"Accuracy {self.accuracy:.2%} on {self.texts:,} texts; macro F1 {self.macro_f1:.2%}; "
            f"calibration error {self.calibration_error:.3f}",
            label_table("Scores by class", self.labels.items()),
            confusion_table(self.confusion),
        ]
