"""One reason to distrust a result."""

from collections.abc import Sequence
from typing import NamedTuple

from cxr_jax.files import Json

_MOST_LISTED = 4


class Alarm(NamedTuple):
    """Its sentences go on shared pages and model cards, so they name no patient and no file."""

    kind: str
    title: str
    evidence: str
    advice: str


def diseases_in(metrics: Json) -> dict[str, Json]:
    """The figures of the disease, of each finding, or else of each class against the rest."""
    if point := metrics.get("operating_point"):
        return {point["positive"]: point}
    return metrics.get("per_finding") or metrics.get("per_class") or {}


def in_brief(sentences: Sequence[str]) -> str:
    """The first few sentences, and how many more there are."""
    shown = list(sentences[:_MOST_LISTED])
    if more := len(sentences) - len(shown):
        shown.append(f"The same holds for {more} more.")
    return " ".join(shown)
