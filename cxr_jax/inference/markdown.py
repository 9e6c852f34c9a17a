"""The little Markdown that a model card needs. Whatever goes through it stays text."""

import html
import re
from collections.abc import Iterable, Sequence

# An underscore within a word marks nothing, and a colon would make an address a link.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")


def text(words: object) -> str:
    on_one_line = " ".join(str(words).split())
    return _MARKUP.sub(r"\\\g<0>", html.escape(on_one_line, quote=False))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(text, row))} |" for row in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)


def bullets(items: Iterable[str]) -> str:
    """Of items that are Markdown already."""
    return "\n".join(f"- {item}" for item in items)
