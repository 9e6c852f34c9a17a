"""Everything that metrics.json says about one set of predictions."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np

from cxr_jax.data.subgroups import metadata_groups
from cxr_jax.evaluation.intervals import headline_intervals, rate_interval
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json
from cxr_jax.metrics import headline
from cxr_jax.metrics.confusion import class_rates
from cxr_jax.metrics.ranking import class_aucs
from cxr_jax.metrics.reliability import reliability
from cxr_jax.metrics.sample import Sample, json_number
from cxr_jax.tasks import Task


def _headline(task: Task, sample: Sample) -> Json:
    return {name: json_number(value) for name, value in headline(sample).items()}


def _details(task: Task, sample: Sample) -> Json:
    rates = {**class_rates(sample.confusion), "auc": class_aucs(sample)}
    per_class = {}
    for index, label in enumerate(task.classes):
        own_rates = {name: json_number(values[index]) for name, values in rates.items()}
        per_class[label] = {"n": int(sample.confusion[index].sum()), **own_rates}
    return {
        "per_class": per_class,
        "confusion_matrix": sample.confusion.astype(int).tolist(),
        "calibration": reliability(sample),
    }


def point_metrics(predictions: Predictions) -> Json:
    """The metrics without intervals."""
    task, sample = predictions.task, predictions.sample
    return {
        "n": len(predictions.examples),
        **_headline(task, sample),
        "classes": list(task.classes),
        **_details(task, sample),
    }


def _accuracy_of(predictions: Predictions, chosen: np.ndarray) -> Json:
    if not chosen.any():
        return {"n": 0, "accuracy": None, "interval": None}
    correct = predictions.correct[chosen]
    return {
        "n": len(correct),
        "accuracy": float(correct.mean()),
        "interval": rate_interval(correct, predictions.groups[chosen]),
    }


def _unseen_patients(predictions: Predictions, seen: np.ndarray | None) -> Json | None:
    known = np.array([bool(example.patient) for example in predictions.examples])
    if seen is None or not known.any():
        return None
    return _accuracy_of(predictions, known & ~seen)


def _subgroup(predictions: Predictions, chosen: np.ndarray) -> Json:
    sample = predictions.sample.weighted(chosen.astype(float))
    return {**_headline(predictions.task, sample), **_accuracy_of(predictions, chosen)}


def _subgroups(predictions: Predictions) -> Json:
    return {
        column: {str(group): _subgroup(predictions, groups == group) for group in np.unique(groups)}
        for column, groups in metadata_groups(predictions.examples).items()
    }


def apply_thresholds(predictions: Predictions, thresholds: Mapping[str, float]) -> Json:
    """The sensitivity and specificity that each class's threshold gives here."""
    results = {}
    for label, threshold in thresholds.items():
        index = predictions.task.classes.index(label)
        positive = predictions.membership[:, index]
        flagged = predictions.probabilities[:, index] >= threshold
        results[label] = {
            "threshold": threshold,
            "sensitivity": float(flagged[positive].mean()) if positive.any() else None,
            "specificity": float(1 - flagged[~positive].mean()) if not positive.all() else None,
        }
    return results


def score(predictions: Predictions, seen: np.ndarray | None) -> Json:
    """`seen` says whether training saw each image's patient, where that can be known."""
    patients_known = any(example.patient for example in predictions.examples)
    return {
        **point_metrics(predictions),
        "intervals": headline_intervals(predictions),
        "interval_unit": "patient" if patients_known else "image",
        "unseen_patients": _unseen_patients(predictions, seen),
        "subgroups": _subgroups(predictions),
    }


def refusal_rates(scored: Sequence[str], refused: Sequence[str]) -> Json:
    """By class, how many images were refused, from the labels of those that were and were not."""
    totals = collections.Counter([*scored, *refused])
    counts = collections.Counter(refused)
    return {
        label: {"n": total, "refused": counts[label], "rate": counts[label] / total}
        for label, total in sorted(totals.items())
    }


def refusals(predictions: Predictions, refused: Sequence[str]) -> Json:
    """`refusal_rates`, and each class's sensitivity if its refused images count as missed."""
    labels = np.array([example.label for example in predictions.examples])
    per_class = refusal_rates(labels.tolist(), refused)
    for label, row in per_class.items():
        row["sensitivity"] = int(predictions.correct[labels == label].sum()) / row["n"]
    return {"n": len(refused), "per_class": per_class}
