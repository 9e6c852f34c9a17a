"""What a call's `data` stands for: a SOURCE, and the config keys that say how to read it."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cxr_jax.config import column_keys, flatten, make_settings
from cxr_jax.data.sources import canonical
from cxr_jax.data.sources.tables import column_key
from cxr_jax.errors import UserError
from cxr_jax.files import absolute
from cxr_jax.settings import SOURCE_KEYS

if TYPE_CHECKING:
    from cxr_jax.library.manifests import Manifest

type Keys = Mapping[str, Any]


def merged_keys(columns: Mapping[str, str] | None, keys: Keys | None) -> dict[str, Any]:
    """Config keys in their dotted form, with those that name columns by role."""
    return {**column_keys(columns), **flatten(keys or {})}


@dataclasses.dataclass(frozen=True)
class Input:
    """Either a SOURCE that the user named, or the manifest of a table in memory."""

    keys: dict[str, Any]
    named: str = ""
    manifest: "Manifest | None" = None
    skip_bad: bool = False

    @contextlib.contextmanager
    def source(self, workdir: Path | None = None) -> Iterator[str]:
        """The SOURCE to read inside this block. A run in `workdir` keeps its own copy of a table."""
        if not self.manifest:
            yield self.named
            return
        manifest = self.manifest
        place = (
            manifest.kept_in(workdir) if workdir else contextlib.nullcontext(manifest.in_cache())
        )
        with place as source:
            try:
                yield source
            except UserError as error:
                error.args = (manifest.own_words(source, str(error)),)
                raise


def _in_memory(data: Any, labels: Any, patients: Any, keys: Keys, skip_bad: bool) -> Input:
    # Imported late: a SOURCE needs no pandas.
    import pandas as pd

    from cxr_jax.data import frames
    from cxr_jax.library.manifests import Manifest, holds_lists

    options = make_settings({name: keys[name] for name in SOURCE_KEYS if name in keys}).data
    table = frames.image_table(data, options)
    own = dict(keys)
    if not table.images:
        raise UserError("The data holds no images.")
    if labels is None and not isinstance(data, pd.DataFrame):
        raise UserError("These images have no labels. Give cxr_jax.load_data(images, labels).")
    if labels is not None:
        table = frames.with_columns(table, labels, "label")
    if isinstance(labels, pd.DataFrame):
        own = {"data.columns.label": ",".join(map(str, labels)), "data.labels": "findings", **own}
    if patients is not None:
        table = frames.with_columns(table, patients, "patient")

    columns = frames.columns_of(table.frame)
    label = column_key(options.columns.label)
    if label == "label":
        label = frames.find_role(table.frame, "label", label)
    if label in columns and holds_lists(columns[label]):
        own.setdefault("data.labels", "findings")
    manifest = Manifest.of(table, options, skip_bad=skip_bad)
    return Input({**own, **manifest.keys}, manifest=manifest, skip_bad=skip_bad)


def input_of(
    data: Any,
    keys: Keys,
    *,
    labels: Any = None,
    patients: Any = None,
    defaults: Keys | None = None,
    skip_bad: bool = False,
) -> Input:
    """`data` is a SOURCE, a DataFrame, `(images, labels)`, or what `load_data` returned.

    The keys that it was loaded with overrule `defaults`, and `keys` overrule both.
    """
    loaded = getattr(data, "_input", None)
    if isinstance(loaded, Input):
        if labels is not None or patients is not None:
            raise UserError("This data is already loaded. Give its `table` with the new labels.")
        fixed = loaded.manifest.keys if loaded.manifest else {}
        all_keys = {**(defaults or {}), **loaded.keys, **keys, **fixed}
        return dataclasses.replace(loaded, keys=all_keys, skip_bad=skip_bad or loaded.skip_bad)
    keys = {**(defaults or {}), **keys}
    if isinstance(data, str | os.PathLike) and labels is None and patients is None:
        root = {"data.root": str(absolute(keys["data.root"]))} if keys.get("data.root") else {}
        return Input({**keys, **root}, canonical(str(data)), skip_bad=skip_bad)
    if isinstance(data, tuple) and len(data) == 2 and labels is None:
        data, labels = data
    return _in_memory(data, labels, patients, keys, skip_bad)


def optional_input(data: Any, keys: Keys, *, skip_bad: bool) -> Input:
    """As `input_of`, for a call that also works without data. The source is then empty."""
    if data is None:
        return Input(dict(keys), skip_bad=skip_bad)
    return input_of(data, keys, skip_bad=skip_bad)
