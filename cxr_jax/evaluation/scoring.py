"""Everything that metrics.json says about one set of predictions."""

import collections
import dataclasses
import functools
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cxr_jax.data.examples import Example
from cxr_jax.data.strata import metadata_strata
from cxr_jax.evaluation.calibration import calibration
from cxr_jax.evaluation.intervals import headline_intervals, patient_groups, rate_interval
from cxr_jax.evaluation.metrics import classification_metrics, headline_metrics, number
from cxr_jax.files import write_csv


def prediction_header(classes: Sequence[str]) -> list[str]:
    return ["path", "prediction", *(f"p_{label}" for label in classes)]


def prediction_row(path: str, classes: Sequence[str], probabilities: np.ndarray) -> list[object]:
    return [path, classes[int(probabilities.argmax())], *probabilities.tolist()]


@dataclasses.dataclass(frozen=True)
class Predictions:
    classes: list[str]
    examples: list[Example]
    probabilities: np.ndarray

    @functools.cached_property
    def labels(self) -> np.ndarray:
        return np.array([self.classes.index(e.label) for e in self.examples])

    @functools.cached_property
    def correct(self) -> np.ndarray:
        return self.probabilities.argmax(-1) == self.labels

    @functools.cached_property
    def groups(self) -> np.ndarray:
        return patient_groups([e.patient for e in self.examples])

    def accuracy_of(self, chosen: np.ndarray) -> dict[str, Any]:
        if not chosen.any():
            return {"n": 0, "accuracy": None, "interval": None}
        correct = self.correct[chosen]
        return {
            "n": len(correct),
            "accuracy": float(correct.mean()),
            "interval": rate_interval(correct, self.groups[chosen]),
        }

    def write(self, path: Path) -> None:
        rows = (
            [*prediction_row(e.path, self.classes, p), e.label]
            for e, p in zip(self.examples, self.probabilities, strict=True)
        )
        write_csv(path, [*prediction_header(self.classes), "label"], rows)


def _unseen_patients(predictions: Predictions, seen: Collection[str]) -> dict[str, Any] | None:
    if not seen or not any(e.patient for e in predictions.examples):
        return None
    return predictions.accuracy_of(
        np.array([bool(e.patient) and e.patient not in seen for e in predictions.examples])
    )


def _subgroups(predictions: Predictions) -> dict[str, dict[str, Any]]:
    subgroups: dict[str, dict[str, Any]] = collections.defaultdict(dict)
    for column, values in metadata_strata(predictions.examples).items():
        for value in np.unique(values):
            chosen = values == value
            scores = headline_metrics(
                predictions.labels, predictions.probabilities, chosen.astype(float)
            )
            subgroups[column][str(value)] = {
                **{name: number(v) for name, v in scores.items()},
                **predictions.accuracy_of(chosen),
            }
    return dict(subgroups)


def apply_thresholds(
    predictions: Predictions, thresholds: dict[str, float]
) -> dict[str, dict[str, Any]]:
    results = {}
    for label, threshold in thresholds.items():
        c = predictions.classes.index(label)
        positive, flagged = predictions.labels == c, predictions.probabilities[:, c] >= threshold
        results[label] = {
            "threshold": threshold,
            "sensitivity": float(flagged[positive].mean()) if positive.any() else None,
            "specificity": float(1 - flagged[~positive].mean()) if not positive.all() else None,
        }
    return results


def score(predictions: Predictions, seen_patients: Collection[str]) -> dict[str, Any]:
    """`seen_patients` are those of the training and validation parts."""
    labels, probabilities = predictions.labels, predictions.probabilities
    return {
        **classification_metrics(labels, probabilities, predictions.classes),
        "intervals": headline_intervals(labels, probabilities, predictions.groups),
        "interval_unit": "patient" if any(e.patient for e in predictions.examples) else "image",
        "unseen_patients": _unseen_patients(predictions, seen_patients),
        "calibration": calibration(probabilities, labels),
        "subgroups": _subgroups(predictions),
    }
