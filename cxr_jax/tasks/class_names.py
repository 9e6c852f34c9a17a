"""What the names of classes tell: which is the absence of disease, and which show as opacities."""

import re
from collections.abc import Sequence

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
