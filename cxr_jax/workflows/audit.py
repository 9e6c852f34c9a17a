"""Auditing a SOURCE by itself, before any training."""

from collections.abc import Mapping

from cxr_jax.audit.measuring import measure
from cxr_jax.config import source_options
from cxr_jax.data.loading import announce, open_source
from cxr_jax.data.sources import canonical
from cxr_jax.files import Json, PathLike, write_json
from cxr_jax.outputs import ResultFolder
from cxr_jax.reports.audit_page import write_audit_pages
from cxr_jax.runs.stored_split import write_left_out


def audit_source(
    source: PathLike,
    out: PathLike,
    *,
    skip_bad: bool = False,
    keys: Mapping[str, str] | None = None,
) -> Json:
    """Writes audit.json and audit.html in `out`, and returns the former's content.

    `keys` are config keys that say how the source is read, such as "data.root".
    """
    folder = ResultFolder(out, "audit", canonical(str(source)))
    data = open_source(str(source), None, source_options(keys), skip_bad=skip_bad)
    announce(data)
    audit = measure(data)
    with folder.writing() as scratch:
        write_json(scratch / "audit.json", audit)
        write_audit_pages(scratch, audit, data)
        if data.left_out:
            write_left_out(scratch / "left_out.csv", data.left_out)
    return audit
