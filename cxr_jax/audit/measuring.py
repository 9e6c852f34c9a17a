"""Measuring a set, or one split of it. The result is the content of audit.json."""

import collections
import dataclasses
import functools

import numpy as np

from cxr_jax.audit.findings import findings
from cxr_jax.audit.probes import PROBES, forest, lookup
from cxr_jax.audit.trial import Question, Trial
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.duplicates.pairs import Duplicate, find_duplicates
from cxr_jax.data.groups import connected_groups, same_person_pairs
from cxr_jax.data.subgroups import metadata_groups
from cxr_jax.evaluation.alarms.shortcuts import BLIND_PROBES
from cxr_jax.files import Json
from cxr_jax.tasks import task_for

_TEST_SHARE = 0.3
_SMALL_FOREST = functools.partial(forest, trees=30)

type Columns = dict[str, np.ndarray]  # each image's group in each metadata column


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
        patient
        for patient, rows in repeated
        if not data.findings and len({data.labels[row] for row in rows}) > 1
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


def _column_scores(columns: Columns, trial: Trial) -> Json:
    return {name: trial.score(groups, lookup) for name, groups in columns.items()}


def _columns_and_counts(columns: Columns, trial: Trial) -> Json:
    membership = trial.question.task.membership(trial.question.targets)
    scores = _column_scores(columns, trial)
    for name, groups in columns.items():
        scores[name]["counts"] = {
            str(group): membership[groups == group].sum(0).tolist() for group in np.unique(groups)
        }
    return scores


def _within_training(features: Columns, columns: Columns, trial: Trial) -> Json:
    """A shortcut that a model can learn need not carry over to its test part."""
    return {
        "probes": {name: trial.score(features[name], _SMALL_FOREST) for name in BLIND_PROBES},
        "metadata": _column_scores(columns, trial),
    }


def _between_parts(columns: Columns, is_test: np.ndarray, groups: np.ndarray) -> Json:
    """How well each column tells the test part from the rest."""
    if not columns:
        return {}
    labels = np.where(is_test, "test", "other").tolist()
    question = Question.of(task_for(labels), labels, groups)
    return _column_scores(columns, question.in_folds(np.ones(len(labels), bool)))


def _users_parts(data: Dataset) -> np.ndarray | None:
    parts = [example.part for example in data.examples]
    return np.array(parts) if {"train", "test"} <= set(parts) else None


def measure(data: Dataset, parts: np.ndarray | None = None) -> Json:
    """With a test part in `parts`, probes are scored where the model was; else in five folds."""
    duplicates = find_duplicates(data)
    linked = same_person_pairs(data.examples) + [pair.rows for pair in duplicates]
    groups = connected_groups(len(data), linked)
    task = task_for(data.labels, data.findings)
    question = Question.of(task, data.labels, groups)
    features = {name: features_of(data) for name, features_of in PROBES.items()}
    columns = metadata_groups(data.examples)

    given = _users_parts(data) if parts is None else parts
    is_test = np.zeros(len(data), bool) if given is None else given == "test"
    has_test_part = bool(is_test.any())
    if parts is not None and has_test_part:
        protocol, trial = "the run's own split", question.on_test_part(is_test)
    else:
        protocol, trial = "five folds by patient", question.in_folds(np.ones(len(data), bool))
    audit = {
        "data": dataclasses.asdict(data.summary()),
        "classes": list(task.classes),
        "protocol": protocol,
        "test_images": None if given is None else int(is_test.sum()),
        "patients": _patients(data, given),
        "duplicates": _duplicates(data, duplicates, given),
        "probes": {name: trial.score(own, forest) for name, own in features.items()},
        "metadata": _columns_and_counts(columns, trial),
        "training": None,
        "parts": {},
    }
    if has_test_part:
        audit["training"] = _within_training(features, columns, question.in_folds(~is_test))
        audit["parts"] = _between_parts(columns, is_test, groups)
    return {"findings": findings(audit), **audit}
