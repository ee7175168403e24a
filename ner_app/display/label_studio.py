"""A model's answer as Label Studio shows it."""

from collections.abc import Mapping
from typing import Any


def marks(
    result: Any,
    from_name: str,
    to_name: str,
    names: Mapping[str, str] | None = None,
) -> list[dict[str, Any]]:
    """With `names`, labels are renamed by it, and those that it lacks are left out."""
    found: list[tuple[Any, Any, dict[str, Any]]]
    if hasattr(result, "entities"):
        kind = "labels"
        found = [
            (e.label, e.score, {"start": e.start, "end": e.end, "text": e.text})
            for e in result.entities
        ]
    else:
        kind, found = "choices", [(result.label, result.score, {})]
    common = {"from_name": from_name, "to_name": to_name, "type": kind}
    return [
        {**common, "value": {**place, kind: [name]}, "score": score}
        for label, score, place in found
        if (name := label if names is None else names.get(label))
    ]
