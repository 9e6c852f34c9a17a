"""What a report shows against the rest: the disease among two classes, or each class or finding."""

from typing import NamedTuple

import numpy as np

from cxr_jax.evaluation.headline import figures_by_disease
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json
from cxr_jax.metrics.sample import Cases
from cxr_jax.reports.fonts import drawn_names
from cxr_jax.tasks.decision import FIXED, LARGEST


class Disease(NamedTuple):
    name: str
    drawn: str  # what figures call it
    column: int  # among the model's outputs
    figures: Json  # its part of metrics.json
    cases: Cases
    rows: np.ndarray  # of the predictions, for each of the cases


def class_titles(metrics: Json) -> dict[str, str]:
    """What readers call each class. A finding that was picked alone has the classes 1 and 0."""
    titles = {name: name for name in metrics["classes"]}
    finding = metrics["data"].get("picked_finding")
    if finding and set(titles) == {"0", "1"}:
        return {"0": f"No {finding}", "1": finding}
    return titles


def drawn_titles(metrics: Json) -> dict[str, str]:
    titles = class_titles(metrics)
    drawn = drawn_names(list(titles.values()))
    return {name: drawn[title] for name, title in titles.items()}


def has_one_threshold(metrics: Json) -> bool:
    """False where each fold of a cross-validation set its own."""
    is_pooled = metrics["scored_on"] == "cross-validation"
    return not is_pooled or metrics["decision"]["rule"] in (LARGEST, FIXED)


def diseases_of(metrics: Json, predictions: Predictions) -> list[Disease]:
    titles, drawn = class_titles(metrics), drawn_titles(metrics)
    diseases = []
    for name, figures in figures_by_disease(metrics).items():
        column = predictions.task.classes.index(name)
        rows = np.flatnonzero(predictions.sample.known[:, column])
        cases = predictions.cases(name)
        diseases.append(Disease(titles[name], drawn[name], column, figures, cases, rows))
    return diseases
