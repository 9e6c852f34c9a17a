"""report.html and audit.html: single files that load nothing and run nothing."""

import base64
import dataclasses
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from cxr_jax.audit.findings import PROBE_NAMES
from cxr_jax.data.prepared import PreparedSet, describe_data
from cxr_jax.evaluation.scoring import Predictions
from cxr_jax.explain.overlays import overlay
from cxr_jax.files import write_text
from cxr_jax.reports import figures
from cxr_jax.reports.summary import METRIC_NAMES, methods, opening_lines
from cxr_jax.runs.classifier import Classifier
from cxr_jax.runs.folder import RunFolder

_MISTAKES_SHOWN, _PAIRS_SHOWN = 8, 12


@dataclasses.dataclass(frozen=True)
class Report:
    metrics: dict[str, Any]
    predictions: Predictions
    audit: dict[str, Any]
    classifier: Classifier
    data: PreparedSet
    rows: np.ndarray  # of `data`, one for each prediction
    run: RunFolder | None  # None for an export


def _data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _embed(pixels: np.ndarray) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=90)
    return _data_uri(buffer.getvalue(), "jpeg")


def _render(path: Path, template: str, **context: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cxr_jax.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda value: "–" if value is None else f"{value:.1%}"
    environment.filters["decimal"] = lambda value: "–" if value is None else f"{value:.3f}"
    environment.filters["file_name"] = lambda value: Path(value).name
    write_text(
        path,
        environment.get_template(template).render(
            metric_names=METRIC_NAMES, probe_names=PROBE_NAMES, **context
        ),
    )


def _shown_pairs(audit: dict[str, Any], data: PreparedSet) -> list[dict[str, Any]]:
    """The most harmful first: those across classes or parts."""
    pairs = sorted(
        audit["duplicates"]["pairs"],
        key=lambda p: (-len(set(p["labels"])), -len(set(p["parts"])), p["exact"]),
    )
    return [
        {
            **pair,
            "images": [_embed(image) for image in data.images(np.array(pair["rows"] or [], int))],
        }
        for pair in pairs[:_PAIRS_SHOWN]
    ]


def _mistakes(report: Report) -> list[dict[str, Any]]:
    predictions, classifier = report.predictions, report.classifier
    wrong = np.flatnonzero(~predictions.correct)
    worst = wrong[np.argsort(-predictions.probabilities[wrong].max(-1), kind="stable")][
        :_MISTAKES_SHOWN
    ]
    images = list(report.data.images(report.rows[worst]))
    explanations = classifier.explain(images) if classifier.has_heat_maps else [None] * len(images)
    return [
        {
            "example": predictions.examples[row],
            "prediction": predictions.classes[predictions.probabilities[row].argmax()],
            "probability": predictions.probabilities[row].max(),
            "images": [
                _embed(image),
                *([_embed(overlay(image, explanation.maps["gradcam"]))] if explanation else []),
            ],
            "empty": bool(explanation and "gradcam" in explanation.empty),
        }
        for row, image, explanation in zip(worst, images, explanations, strict=True)
    ]


def _figures(folder: Path, report: Report) -> dict[str, str]:
    names = ["confusion", "roc", "precision_recall", "reliability"]
    with figures.figure(folder / "confusion") as axes:
        figures.draw_confusion(axes[0, 0], report.metrics)
    with figures.figure(folder / "roc") as axes:
        for target, label in enumerate(report.predictions.classes):
            figures.draw_roc(axes[0, 0], report.predictions, target, label)
    with figures.figure(folder / "precision_recall") as axes:
        figures.draw_precision_recall(axes[0, 0], report.predictions)
    with figures.figure(folder / "reliability") as axes:
        figures.draw_reliability(axes[0, 0], report.metrics["calibration"])
    if report.run:
        names.append("curves")
        with figures.figure(folder / "curves", columns=2, panel=(4.2, 2.8)) as axes:
            figures.draw_history(axes[0], report.run.history())
    return {name: _data_uri((folder / f"{name}.png").read_bytes(), "png") for name in names}


def write_report(folder: Path, report: Report) -> None:
    run = report.run
    _render(
        folder / "report.html",
        "report.html",
        metrics=report.metrics,
        audit=report.audit,
        opening=opening_lines(report.metrics),
        figures=_figures(folder / "figures", report),
        mistakes=_mistakes(report),
        pairs=_shown_pairs(report.audit, report.data),
        methods=run and methods(run.config(), run.record(), report.metrics),
        command=run and run.record()["command"],
        sensitivity=run and run.config().report.sensitivity,
    )


def write_audit_page(path: Path, audit: dict[str, Any], data: PreparedSet) -> None:
    _render(
        path,
        "audit.html",
        audit=audit,
        pairs=_shown_pairs(audit, data),
        description=describe_data(audit["data"]),
    )
