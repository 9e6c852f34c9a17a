"""What the names of classes tell: which is the absence of disease, and which show as opacities."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cxr_jax.errors import UserError, suggestion

_ABSENCE = {"normal", "normals", "healthy", "control", "controls", "clear", "negative", "neg"}
_ABSENCE |= {"no", "non", "not", "none", "without", "absent", "false", "0"}
_OPACITY = re.compile(
    r"p?tb|tubercul.*|pneumoni.*|covid.*|opaci.*|consolidat.*|infiltrat.*|nodul.*|mass(es)?"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+(?:\.\d+)?")


def _words(label: str) -> list[str]:
    return [word.casefold().removesuffix(".0") for word in _WORD.findall(label)]


def names_an_opacity(label: str) -> bool:
    return any(_OPACITY.fullmatch(word) for word in _words(label))


def _says_absent(label: str) -> bool:
    words = _words(label)
    if len(words) > 1:  # as in "1_normal", where the number only orders the folders
        words = [word for word in words if not word.isdigit()]
    return sum(word in _ABSENCE for word in words) % 2 == 1  # "not normal" is a disease


def normal_class(classes: Sequence[str], positive: str = "") -> str | None:
    """The class that `positive` leaves, or else the one whose name leaves no doubt."""
    if not positive:
        candidates = list(filter(_says_absent, classes))
        return candidates[0] if len(candidates) == 1 else None
    if positive not in classes:
        raise UserError(f"report.positive names no class. {suggestion(positive, classes)}")
    if len(classes) != 2:
        raise UserError(f"report.positive is for two classes, and this set has {len(classes)}.")
    return next(label for label in classes if label != positive)


class Disease(NamedTuple):
    name: str
    source: str  # "config", "names", or "assumed" where neither says


def disease_class(classes: Sequence[str], positive: str = "") -> Disease:
    """Which of two classes counts as positive. In doubt, a known disease or else the later name."""
    normal = normal_class(classes, positive)
    if normal is not None:
        (disease,) = set(classes) - {normal}
        return Disease(disease, "config" if positive else "names")
    opacities = list(filter(names_an_opacity, classes))
    if len(opacities) == 1:
        return Disease(opacities[0], "assumed")
    return Disease(classes[-1], "assumed")
