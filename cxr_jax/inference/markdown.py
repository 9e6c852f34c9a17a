"""The little Markdown that model cards and the papers' tables need. Whatever goes through it stays text."""

import html
import re
from collections.abc import Iterable, Sequence

# An underscore within a word marks nothing, and a colon would make an address a link.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")


def text(words: object) -> str:
    on_one_line = " ".join(str(words).split())
    return _MARKUP.sub(r"\\\g<0>", html.escape(on_one_line, quote=False))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(text, line))} |" for line in lines)


def bullets(items: Iterable[str]) -> str:
    """Of items that are Markdown already."""
    return "\n".join(f"- {item}" for item in items)
