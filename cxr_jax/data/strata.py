"""Metadata columns as a few groups each, for subgroup metrics and for the audit."""

import collections
from collections.abc import Sequence

import numpy as np

from cxr_jax.data.examples import MASK_COLUMNS, Example

_MAX_GROUPS = 12
UNKNOWN = "(unknown)"


def _quartiles(values: Sequence[str]) -> list[str] | None:
    try:
        numbers = np.array([float(value.replace(",", ".") or "nan") for value in values])
    except ValueError:
        return None
    known = np.isfinite(numbers)
    which = np.searchsorted(np.quantile(numbers[known], [0.25, 0.5, 0.75]), numbers)
    names = {
        q: f"{numbers[known & (which == q)].min():g} to {numbers[known & (which == q)].max():g}"
        for q in set(which[known])
    }
    return [names[q] if ok else UNKNOWN for q, ok in zip(which, known, strict=True)]


def _groups(values: Sequence[str]) -> list[str] | None:
    counts = collections.Counter(values)
    if len(counts) > _MAX_GROUPS and (quartiles := _quartiles(values)):
        return quartiles
    if len(counts) > max(len(values) / 2, 2):  # ids and free text
        return None
    common = {value for value, _ in counts.most_common(_MAX_GROUPS)}
    return [(value or UNKNOWN) if value in common else "(other)" for value in values]


def metadata_strata(examples: Sequence[Example]) -> dict[str, np.ndarray]:
    """Each example's group in each column that has two or more. Numbers go by quartile."""
    columns = dict.fromkeys(
        name for e in examples for name in e.metadata if name not in MASK_COLUMNS
    )
    strata = {name: _groups([e.metadata.get(name, "") for e in examples]) for name in columns}
    return {
        name: np.array(groups) for name, groups in strata.items() if groups and len(set(groups)) > 1
    }
