"""report.html and its figures."""

import dataclasses
from pathlib import Path

import numpy as np

from cxr_jax.config import command_for
from cxr_jax.data.dataset import Dataset
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json
from cxr_jax.inference.predictor import Predictor
from cxr_jax.metrics import SINGLE_LABEL_METRICS
from cxr_jax.preprocess.resizing import resize
from cxr_jax.reports import figures
from cxr_jax.reports.audit_page import Audit, audit_section
from cxr_jax.reports.fonts import drawn_names
from cxr_jax.reports.methods import Training, methods
from cxr_jax.reports.overlays import overlay
from cxr_jax.reports.pages import data_uri, embed, under_shareable_names, write_pages
from cxr_jax.reports.summary import opening_lines

_MISTAKES_SHOWN = 8
_VIEWS_SHOWN = 6


@dataclasses.dataclass(frozen=True)
class Report:
    metrics: Json
    predictions: Predictions
    predictor: Predictor
    data: Dataset  # one row for each prediction
    audit: Audit
    training: Training | None  # None for an export


def _mistakes(report: Report) -> list[Json]:
    predictions, predictor = report.predictions, report.predictor
    confidence = predictions.probabilities.max(-1)
    wrong = np.flatnonzero(~predictions.correct)
    worst = wrong[np.argsort(-confidence[wrong], kind="stable")][:_MISTAKES_SHOWN]
    views = [report.data.view(row).alone() for row in worst.tolist()]
    mistakes = [
        {
            "row": row + 1,
            "label": predictions.examples[row].label,
            "prediction": predictions.task.label_of(predictions.decisions[row]),
            "probability": confidence[row],
            "images": [embed(view.pixels)],
            "empty": False,
        }
        for row, view in zip(worst.tolist(), views, strict=True)
    ]
    if predictor.has_heat_maps:
        explanations = predictor.explain_views(views)
        for mistake, explanation in zip(mistakes, explanations, strict=True):
            heat_map = overlay(explanation.image, explanation.maps["gradcam"])
            mistake["images"].append(embed(heat_map))
            mistake["empty"] = "gradcam" in explanation.empty
    return mistakes


def _lung_finding(data: Dataset) -> dict[str, list[Json]]:
    """What the model saw of a few images, and of those on which the lung finder was least sure."""
    if not data.store.preprocessing.finds_lungs:
        return {}
    confidence = np.array([view.confidence for view in data.placed_views()])
    count = min(len(data), _VIEWS_SHOWN)
    galleries = {
        "Spread over the set": np.linspace(0, len(data) - 1, count).astype(int),
        "Where the lung finder was least sure": np.argsort(confidence, kind="stable")[:count],
    }

    def shown(row: int) -> Json:
        view = data.view(row)
        whole = resize(data.thumbnails[row], view.pixels.shape)
        seen = view.map_back(np.ones((1, 1), np.float32), whole.shape)
        images = [embed(overlay(whole, 0.3 * seen)), embed(view.pixels)]
        return {
            "row": row + 1,
            "label": data.labels[row],
            "confidence": view.confidence,
            "images": images,
        }

    return {title: [shown(row) for row in rows.tolist()] for title, rows in galleries.items()}


def _figures(folder: Path, report: Report) -> dict[str, str]:
    with figures.figure(folder / "confusion") as axes:
        figures.draw_confusion(axes[0, 0], report.metrics)
    with figures.figure(folder / "roc") as axes:
        for target, name in enumerate(drawn_names(report.predictor.classes).values()):
            figures.draw_roc(axes[0, 0], report.predictions, target, name)
    with figures.figure(folder / "precision_recall") as axes:
        figures.draw_precision_recall(axes[0, 0], report.predictions)
    with figures.figure(folder / "reliability") as axes:
        figures.draw_reliability(axes[0, 0], report.metrics["calibration"])
    if report.training:
        with figures.figure(folder / "curves", columns=2, panel=(4.2, 2.8)) as axes:
            figures.draw_history(axes[0], report.training.history)
    return {path.stem: data_uri(path.read_bytes(), "png") for path in folder.glob("*.png")}


def write_report(folder: Path, report: Report) -> None:
    metrics, training = report.metrics, report.training
    write_pages(
        folder,
        "report",
        metrics={
            name: value for name, value in metrics.items() if name not in ("data", "subgroups")
        },
        titles={name: metric.title for name, metric in SINGLE_LABEL_METRICS.items()},
        drawn_names=drawn_names(report.predictor.classes),
        opening=opening_lines(metrics, shared=True),
        figures=_figures(folder / "figures", report),
        subgroups=under_shareable_names(metrics["subgroups"], report.data.examples),
        mistakes=_mistakes(report),
        lung_finding=_lung_finding(report.data),
        audit=audit_section(report.audit),
        methods=training and methods(training, metrics),
        command=training and command_for(training.settings, with_paths=False),
        sensitivity=training and training.settings.report.sensitivity,
    )
