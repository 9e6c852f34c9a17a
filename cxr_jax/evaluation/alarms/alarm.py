"""One reason to distrust a result."""

from collections.abc import Sequence
from typing import NamedTuple

_MOST_LISTED = 4


class Alarm(NamedTuple):
    """Its sentences go on shared pages and model cards, so they name no patient and no file."""

    kind: str
    title: str
    evidence: str
    advice: str


def in_brief(sentences: Sequence[str]) -> str:
    """The first few sentences, and how many more there are."""
    shown = list(sentences[:_MOST_LISTED])
    if more := len(sentences) - len(shown):
        shown.append(f"The same holds for {more} more.")
    return " ".join(shown)
