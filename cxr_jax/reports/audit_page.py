"""audit.html, and the part of a report that shows its audit."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cxr_jax.audit.findings import PROBE_NAMES
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.examples import Example
from cxr_jax.files import Json
from cxr_jax.reports.pages import embed, under_shareable_names, write_pages
from cxr_jax.reports.summary import describe_data

_PAIRS_SHOWN = 12


class Audit(NamedTuple):
    content: Json  # of audit.json
    examples: Sequence[Example]  # those that were audited
    data: Dataset | None  # the same, where their images are at hand


def _shown_pairs(audit: Audit) -> list[Json]:
    """The most harmful first: those across classes or parts."""
    pairs = sorted(
        audit.content["duplicates"]["pairs"],
        key=lambda pair: (-len(set(pair["labels"])), -len(set(pair["parts"])), pair["exact"]),
    )
    shown = []
    for pair in pairs[:_PAIRS_SHOWN]:
        facts = {name: value for name, value in pair.items() if name != "paths"}
        images = audit.data.views(row - 1 for row in pair["rows"]) if audit.data else ()
        shown.append({**facts, "images": [embed(image) for image in images]})
    return shown


def audit_section(audit: Audit) -> Json:
    """What audit_section.html shows."""
    content = audit.content
    counts = {name: column["counts"] for name, column in content["metadata"].items()}
    training = content.get("training") or {"probes": {}}
    return {
        "findings": content["findings"],
        "protocol": content["protocol"],
        "probes": {PROBE_NAMES[name]: probe for name, probe in content["probes"].items()},
        "within_training": {PROBE_NAMES[name]: own for name, own in training["probes"].items()},
        "classes": content.get("classes") or list(content["data"]["counts"]),
        "columns": under_shareable_names(counts, audit.examples),
        "pairs": _shown_pairs(audit),
        "pair_count": len(content["duplicates"]["pairs"]),
    }


def write_audit_pages(folder: Path, content: Json, data: Dataset) -> None:
    section = audit_section(Audit(content, data.examples, data))
    description = describe_data(data.summary(), shared=True)
    write_pages(folder, "audit", audit=section, description=description)
