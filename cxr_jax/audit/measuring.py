"""Measuring a set, or one split of it. The result is the content of audit.json."""

import collections
import dataclasses

import numpy as np

from cxr_jax.audit.findings import findings
from cxr_jax.audit.probes import PROBES, Trial, forest, lookup
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.duplicates.pairs import Duplicate, find_duplicates
from cxr_jax.data.groups import connected_groups, same_person_pairs
from cxr_jax.data.subgroups import metadata_groups
from cxr_jax.files import Json

_TEST_SHARE = 0.3


def _patients(data: Dataset, parts: np.ndarray | None) -> Json:
    rows_of = collections.defaultdict(list)
    for row, example in enumerate(data.examples):
        if example.person:
            rows_of[example.person].append(row)
    known_images = sum(map(len, rows_of.values()))
    repeated = [(patient, rows) for (_, patient), rows in rows_of.items() if len(rows) > 1]
    # A test image leaks unless every other image of its patient is in the test part too.
    leaking = sum(len(rows) * (1 - _TEST_SHARE ** (len(rows) - 1)) for _, rows in repeated)
    in_several_classes = [
        patient for patient, rows in repeated if len({data.labels[row] for row in rows}) > 1
    ]
    summary: Json = {
        "count": len(rows_of),
        "images_without_patient": len(data) - known_images,
        "with_several_images": len(repeated),
        "leak_if_split_by_image": leaking / known_images if known_images else None,
        "in_several_classes": sorted(in_several_classes),
        "in_several_parts": None,
        "test_images_of_seen_patients": None,
    }
    if parts is not None:
        shared = [(patient, rows) for patient, rows in repeated if len(set(parts[rows]) - {""}) > 1]
        tested = sum(int((parts[rows] == "test").sum()) for _, rows in shared)
        summary["in_several_parts"] = sorted(patient for patient, _ in shared)
        summary["test_images_of_seen_patients"] = tested
    return summary


def _duplicates(data: Dataset, duplicates: list[Duplicate], parts: np.ndarray | None) -> Json:
    pairs = [
        {
            "rows": [row + 1 for row in pair.rows],  # pages show these in place of the paths
            "paths": [data.examples[row].path for row in pair.rows],
            "labels": [data.labels[row] for row in pair.rows],
            "parts": ["" if parts is None else str(parts[row]) for row in pair.rows],
            "exact": pair.exact,
            "similarity": pair.similarity,
        }
        for pair in duplicates
    ]
    exact = sum(pair.exact for pair in duplicates)
    return {"exact": exact, "near": len(pairs) - exact, "pairs": pairs}


def _columns(data: Dataset, trial: Trial) -> Json:
    classes = trial.labels.max() + 1
    columns = {}
    for name, values in metadata_groups(data.examples).items():
        groups, codes = np.unique(values, return_inverse=True)
        counts = {
            str(group): np.bincount(trial.labels[codes == code], minlength=classes).tolist()
            for code, group in enumerate(groups)
        }
        columns[name] = {**trial.score(codes, lookup), "counts": counts}
    return columns


def _users_parts(data: Dataset) -> np.ndarray | None:
    parts = [example.part for example in data.examples]
    return np.array(parts) if {"train", "test"} <= set(parts) else None


def measure(data: Dataset, parts: np.ndarray | None = None) -> Json:
    """With `parts`, probes learn and are scored where the model was; without, in five folds."""
    duplicates = find_duplicates(data)
    linked = same_person_pairs(data.examples) + [pair.rows for pair in duplicates]
    labels = np.unique(data.labels, return_inverse=True)[1]
    trial = Trial.of(labels, connected_groups(len(data), linked), parts)
    given = _users_parts(data) if parts is None else parts
    audit = {
        "data": dataclasses.asdict(data.summary()),
        "protocol": "five folds by patient" if parts is None else "the run's own split",
        "test_images": None if given is None else int((given == "test").sum()),
        "patients": _patients(data, given),
        "duplicates": _duplicates(data, duplicates, given),
        "probes": {name: trial.score(features(data), forest) for name, features in PROBES.items()},
        "metadata": _columns(data, trial),
    }
    return {"findings": findings(audit), **audit}
