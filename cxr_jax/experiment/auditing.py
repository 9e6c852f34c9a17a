"""Auditing a SOURCE by itself, before any training."""

from collections.abc import Mapping
from typing import Any

from cxr_jax.audit.measuring import measure
from cxr_jax.data.loading import open_source
from cxr_jax.data.sources.manifest import DEFAULT_COLUMNS
from cxr_jax.files import PathLike, write_json
from cxr_jax.reports.pages import write_audit_page
from cxr_jax.runs.folder import output_folder


def audit_source(
    source: PathLike,
    out: PathLike,
    columns: Mapping[str, str] = DEFAULT_COLUMNS,
    *,
    skip_bad: bool = False,
) -> dict[str, Any]:
    """Writes audit.json and audit.html in `out`, and returns the former's content."""
    folder = output_folder(out)
    data = open_source(str(source), None, columns, skip_bad=skip_bad, tfds=False)
    audit = measure(data)
    write_json(folder / "audit.json", audit)
    write_audit_page(folder / "audit.html", audit, data)
    return audit
