"""Drawing users' class names in any script, or numbering those that no installed font can draw."""

import functools
from collections.abc import Sequence

from matplotlib import font_manager

_LONGEST_NAME = 24
_PLACEHOLDER_FONT = "Last Resort"  # claims every character, and draws each as a box


@functools.cache
def _characters(path: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(path).get_charmap())


@functools.cache
def font_for(text: str) -> font_manager.FontEntry | None:
    """The default font if it has every character of `text`, or else an installed one that has."""
    needed = {ord(character) for character in text if not character.isspace()}
    default = font_manager.findfont("DejaVu Sans")
    fonts = [
        font for font in font_manager.fontManager.ttflist if _PLACEHOLDER_FONT not in font.name
    ]
    fonts.sort(key=lambda font: (font.fname != default, font.style != "normal", font.weight != 400))
    return next((font for font in fonts if needed <= _characters(font.fname)), None)


def drawn_names(classes: Sequence[str]) -> dict[str, str]:
    """What figures call each class."""
    names = {}
    for number, label in enumerate(classes, start=1):
        line = " ".join(label.split())  # some kinds of space are illegal in an SVG
        short = line if len(line) <= _LONGEST_NAME else f"{line[: _LONGEST_NAME - 1]}…"
        names[label] = short if font_for(f"{short}: (0.0)") else f"class {number}"
    return names
