"""The films on a report: right and wrong calls with their heat maps, and what the lung finder kept."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.dealing import evenly_spread
from cxr_jax.evaluation.numbers import percent
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json
from cxr_jax.inference.predictor import Predictor
from cxr_jax.preprocess.resizing import resize
from cxr_jax.reports.diseases import Disease
from cxr_jax.reports.overlays import overlay
from cxr_jax.reports.pages import embed

_CASES_OF_AN_OUTCOME = 2
_VIEWS_SHOWN = 4
_OUTCOMES = {  # whether the disease is present, and whether it is called
    "True positives": (True, True),
    "False negatives": (True, False),
    "False positives": (False, True),
    "True negatives": (False, False),
}


class Case(NamedTuple):
    outcome: str
    row: int
    target: int  # the class whose heat map is shown
    caption: str


def _chosen(surest_first: np.ndarray, count: int, *, right: bool) -> list[int]:
    """The worst of the wrong calls, but typical right ones, as the best would flatter the model."""
    if not right or len(surest_first) <= count:
        return surest_first[:count].tolist()
    places = len(surest_first) * np.arange(1, count + 1) // (count + 1)
    return surest_first[places].tolist()


def _places(disease: Disease, outcome: str) -> np.ndarray:
    present, called = _OUTCOMES[outcome]
    return np.flatnonzero((disease.cases.present == present) & (disease.cases.called == called))


def _cases_of(disease: Disease, outcome: str, count: int) -> list[Case]:
    present, called = _OUTCOMES[outcome]
    places = _places(disease, outcome)
    risks = disease.cases.risks[places]
    surest_first = places[np.argsort(-risks if called else risks, kind="stable")]
    return [
        Case(
            outcome,
            int(disease.rows[place]),
            disease.column,
            f"Risk of {disease.name} {percent(disease.cases.risks[place])}",
        )
        for place in _chosen(surest_first, count, right=present == called)
    ]


def disease_cases(diseases: Sequence[Disease]) -> list[Case]:
    """Cases from each cell of the 2×2 table. Findings take turns, from the commonest."""
    waiting = sorted(diseases, key=lambda disease: -disease.figures["n_positive"])
    cases = []
    for outcome in _OUTCOMES:
        having = [disease for disease in waiting if _places(disease, outcome).size]
        chosen = having[:_CASES_OF_AN_OUTCOME]
        for disease in chosen:
            cases += _cases_of(disease, outcome, _CASES_OF_AN_OUTCOME // len(chosen))
        columns = {disease.column for disease in chosen}
        waiting.sort(key=lambda disease: disease.column in columns)
    return cases


def class_cases(predictions: Predictions) -> list[Case]:
    """Right and wrong calls among three classes or more."""
    called = predictions.decisions
    confidence = predictions.probabilities[np.arange(len(called)), called]
    # Right calls go by class first, so that those which are picked spread over the classes.
    orders = {True: np.lexsort((-confidence, called)), False: np.argsort(-confidence, stable=True)}
    cases = []
    for outcome, right in (("Right calls", True), ("Wrong calls", False)):
        rows = orders[right][predictions.correct[orders[right]] == right]
        for row in _chosen(rows, 2 * _CASES_OF_AN_OUTCOME, right=right):
            name = predictions.task.label_of(called[row])
            caption = f"Called {name}, probability {percent(confidence[row])}"
            cases.append(Case(outcome, row, int(called[row]), caption))
    return cases


def case_gallery(
    cases: Sequence[Case], data: Dataset, predictor: Predictor
) -> dict[str, list[Json]]:
    """By outcome, each case as the model saw it, and under its heat map."""
    views = [data.view(case.row).alone() for case in cases]
    shown: list[Json] = [
        {
            "row": case.row + 1,
            "label": data.labels[case.row],
            "caption": case.caption,
            "images": [embed(view.pixels)],
        }
        for case, view in zip(cases, views, strict=True)
    ]
    if predictor.has_heat_maps:
        explanations = predictor.explain_views(views, [case.target for case in cases])
        for item, explanation in zip(shown, explanations, strict=True):
            item["images"].append(embed(overlay(explanation.image, explanation.maps["gradcam"])))
            if "gradcam" in explanation.empty:
                item["caption"] += "; empty map"
    gallery: dict[str, list[Json]] = {}
    for case, item in zip(cases, shown, strict=True):
        gallery.setdefault(case.outcome, []).append(item)
    return gallery


def lung_gallery(data: Dataset) -> dict[str, list[Json]]:
    """What the model saw of a few images, and of those on which the lung finder was least sure."""
    if not data.store.preprocessing.finds_lungs:
        return {}
    confidence = np.array([view.confidence for view in data.placed_views()])
    count = min(len(data), _VIEWS_SHOWN)
    galleries = {
        "Spread over the set": evenly_spread(len(data), count),
        "Where the lung finder was least sure": np.argsort(confidence, kind="stable")[:count],
    }

    def shown(row: int) -> Json:
        view = data.view(row)
        whole = resize(data.thumbnails[row], view.pixels.shape)
        seen = view.map_back(np.ones((1, 1), np.float32), whole.shape)
        return {
            "row": row + 1,
            "label": data.labels[row],
            "caption": f"Lung finder's confidence {percent(view.confidence)}",
            "images": [embed(overlay(whole, 0.3 * seen)), embed(view.pixels)],
        }

    return {title: [shown(row) for row in rows.tolist()] for title, rows in galleries.items()}
