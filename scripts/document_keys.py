"""Rewrites the table of keys in docs/configs.md from the settings. Run `python -m scripts.document_keys`."""

import re

from cxr_jax.files import CHECKOUT, write_text
from cxr_jax.settings import KEYS, Key, Range

PAGE = CHECKOUT / "docs" / "configs.md"


def _default(key: Key) -> str:
    if isinstance(key.default, bool):
        return str(key.default).lower()
    if isinstance(key.default, str):
        return f"`{key.default}`" if key.default else "empty"
    return f"{key.default:g}"


def _allowed(key: Key) -> str:
    if isinstance(key.allowed, Range):
        return key.allowed.words
    return ", ".join(f"`{choice}`" for choice in key.allowed or ())


def rendered() -> str:
    rows = [
        f"| `{name}` | {_default(key)} | {_allowed(key)} | {key.meaning} |"
        for name, key in KEYS.items()
    ]
    table = "\n".join(["| Key | Default | Allowed | Meaning |", "|---|---|---|---|", *rows])
    block = f"<!-- table keys -->\n{table}\n<!-- end -->"
    return re.sub(
        r"(?s)<!-- table keys -->.*?<!-- end -->", lambda _: block, PAGE.read_text("utf-8")
    )


if __name__ == "__main__":
    write_text(PAGE, rendered())
