"""The commands that need data and no model."""

from collections.abc import Mapping
from typing import Any

from cxr_jax.config import load_config, make_settings
from cxr_jax.data.dataset import DataSummary
from cxr_jax.files import Json, PathLike
from cxr_jax.library.inputs import Keys, input_of, merged_keys
from cxr_jax.workflows import audit
from cxr_jax.workflows.prepare import prepare_for


def audit_source(
    source: Any,
    out: PathLike,
    columns: Mapping[str, str] | None = None,
    *,
    skip_bad: bool = False,
    keys: Keys | None = None,
) -> Json:
    """Writes audit.json and audit.html for any data in `out`, and returns the former's content."""
    given = input_of(source, merged_keys(columns, keys), skip_bad=skip_bad)
    with given.source() as named:
        return audit.audit_source(named, out, skip_bad=given.skip_bad, keys=given.keys)


def prepare(
    data: Any,
    out: PathLike,
    config: PathLike | None = None,
    *,
    image_size: int | None = None,
    columns: Mapping[str, str] | None = None,
    keys: Keys | None = None,
    skip_bad: bool = False,
) -> DataSummary:
    """Decodes any data into the one file `out`, as the model of `config` sees it."""
    given = input_of(data, merged_keys(columns, keys), skip_bad=skip_bad)
    size = {} if image_size is None else {"data.image_size": image_size}
    settings = make_settings(load_config(config) if config else {}, given.keys, size)
    with given.source() as source:
        summary, _ = prepare_for(settings, source, out, skip_bad=given.skip_bad)
    return summary
