"""The text of a label that lists findings, such as "Edema?|Effusion|Mass"."""

from collections.abc import Iterable
from typing import NamedTuple

NO_FINDING = "No Finding"
_SEPARATOR = "|"
_UNCERTAIN = "?"


class Listed(NamedTuple):
    present: list[str]
    uncertain: list[str]


def write_findings(present: Iterable[str], uncertain: Iterable[str] = ()) -> str:
    """The one spelling of this label, whatever form the source had."""
    names = [*present, *(name + _UNCERTAIN for name in uncertain)]
    return _SEPARATOR.join(sorted(set(names))) or NO_FINDING


def read_findings(label: str) -> Listed:
    """What `write_findings` was given."""
    names = [] if label == NO_FINDING else label.split(_SEPARATOR)
    present = [name for name in names if not name.endswith(_UNCERTAIN)]
    uncertain = [name.removesuffix(_UNCERTAIN) for name in names if name.endswith(_UNCERTAIN)]
    return Listed(present, uncertain)
