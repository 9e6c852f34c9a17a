"""What report.html and audit.html share. Each is one file that loads nothing.

Pages are passed on, so a template gets no path, id or metadata value that could name a person.
"""

import base64
import functools
import hashlib
import importlib.resources
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from cxr_jax.data.examples import Example
from cxr_jax.data.subgroups import shareable_groups
from cxr_jax.evaluation import numbers
from cxr_jax.files import write_text


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def embed(pixels: np.ndarray) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=90)
    return data_uri(buffer.getvalue(), "jpeg")


def under_shareable_names[T](
    columns: Mapping[str, Mapping[str, T]], examples: Sequence[Example], age_bands: str = ""
) -> dict[str, list[tuple[str, T]]]:
    """Each column's row for each group. A group that may not be named goes by its place."""
    shareable = shareable_groups(examples, age_bands)
    return {
        column: [
            (group if group in shareable[column] else f"(group {place})", row)
            for place, (group, row) in enumerate(groups.items(), start=1)
        ]
        for column, groups in columns.items()
        if column in shareable
    }


def script_named(name: str) -> str:
    return (importlib.resources.files("cxr_jax.reports") / "templates" / name).read_text("utf-8")


def _script_hash(script: str) -> str:
    """What a content security policy needs to allow this very script, and no other."""
    return f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}"


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cxr_jax.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=numbers.percent, decimal=numbers.decimal, script_hash=_script_hash
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def write_pages(folder: Path, name: str, **context: Any) -> None:
    """Writes NAME.html, and NAME_shareable.html without the films, which can carry burnt-in names.

    A `script` in the context is the only one that the page may run.
    """
    template = _templates().get_template(f"{name}.html")
    shareable = f"{name}_shareable.html"
    for file, with_films in ((f"{name}.html", True), (shareable, False)):
        page = template.render(with_films=with_films, shareable=shareable, **context)
        write_text(folder / file, page)
