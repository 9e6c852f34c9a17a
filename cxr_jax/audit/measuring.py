"""Measuring a set, or one split of it. The result is the content of audit.json."""

import collections
from typing import Any

import numpy as np

from cxr_jax.audit.duplicates import Duplicate, find_duplicates
from cxr_jax.audit.findings import findings
from cxr_jax.audit.probes import PROBES, Trial, forest, lookup
from cxr_jax.data.prepared import PreparedSet
from cxr_jax.data.splits import connected_groups, equal_pairs
from cxr_jax.data.strata import metadata_strata

_TEST_SHARE = 0.3


def _patients(data: PreparedSet, parts: np.ndarray | None) -> dict[str, Any]:
    rows_of = collections.defaultdict(list)
    for row, example in enumerate(data.examples):
        rows_of[example.patient].append(row)
    unknown = rows_of.pop("", [])
    repeated = {patient: rows for patient, rows in rows_of.items() if len(rows) > 1}
    own_parts = (
        {}
        if parts is None
        else {patient: parts[rows].tolist() for patient, rows in repeated.items()}
    )
    shared = {patient: own for patient, own in own_parts.items() if len(set(own) - {""}) > 1}
    # A test image leaks unless every other image of its patient is in the test part too.
    leaking = sum(len(rows) * (1 - _TEST_SHARE ** (len(rows) - 1)) for rows in repeated.values())
    return {
        "count": len(rows_of),
        "images_without_patient": len(unknown),
        "with_several_images": len(repeated),
        "leak_if_split_by_image": leaking / (len(data.examples) - len(unknown))
        if rows_of
        else None,
        "in_several_classes": sorted(
            p for p, rows in repeated.items() if len(set(data.labels[rows])) > 1
        ),
        "in_several_parts": None if parts is None else sorted(shared),
        "test_images_of_seen_patients": None
        if parts is None
        else sum(own.count("test") for own in shared.values()),
    }


def _duplicates(
    data: PreparedSet, duplicates: list[Duplicate], parts: np.ndarray | None
) -> dict[str, Any]:
    pairs = [
        {
            "rows": list(pair[:2]),
            "paths": [data.examples[row].path for row in pair[:2]],
            "labels": [data.examples[row].label for row in pair[:2]],
            "parts": ["" if parts is None else str(parts[row]) for row in pair[:2]],
            "exact": pair.exact,
            "similarity": pair.similarity,
        }
        for pair in duplicates
    ]
    exact = sum(pair.exact for pair in duplicates)
    return {"exact": exact, "near": len(pairs) - exact, "pairs": pairs}


def _columns(data: PreparedSet, trial: Trial) -> dict[str, Any]:
    columns = {}
    for name, values in metadata_strata(data.examples).items():
        groups, codes = np.unique(values, return_inverse=True)
        table = {
            str(group): np.bincount(data.labels[codes == n], minlength=len(data.classes)).tolist()
            for n, group in enumerate(groups)
        }
        columns[name] = {**trial.score(codes, lookup), "counts": table}
    return columns


def measure(data: PreparedSet, parts: np.ndarray | None = None) -> dict[str, Any]:
    """With `parts`, probes learn and are scored where the model was; without, in five folds."""
    duplicates = find_duplicates(data)
    linked = equal_pairs(e.patient for e in data.examples) + [
        (pair.first, pair.second) for pair in duplicates
    ]
    trial = Trial.of(data.labels, connected_groups(len(data.examples), linked), parts)
    given = parts
    if parts is None and {"train", "test"} <= {e.part for e in data.examples}:
        given = np.array([e.part for e in data.examples])
    audit = {
        "data": data.summary(),
        "protocol": "five folds by patient" if parts is None else "the run's own split",
        "test_images": None if given is None else int((given == "test").sum()),
        "patients": _patients(data, given),
        "duplicates": _duplicates(data, duplicates, given),
        "probes": {name: trial.score(features(data), forest) for name, features in PROBES.items()},
        "metadata": _columns(data, trial),
    }
    return {"findings": findings(audit), **audit}
