"""The figures that both tasks give for one label."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LabelScores:
    precision: float
    recall: float
    f1: float
    support: int  # how often the label occurs in the gold data
