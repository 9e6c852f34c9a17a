"""report.html and its figures."""

import dataclasses
import shlex
from collections.abc import Sequence
from pathlib import Path

from cxr_jax.config import command_for
from cxr_jax.data.dataset import Dataset
from cxr_jax.evaluation.cells import cell_of
from cxr_jax.evaluation.headline import headline_of
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json
from cxr_jax.inference.predictor import Predictor
from cxr_jax.reports import curves, figures, gallery, results, summary
from cxr_jax.reports.audit_page import Audit, audit_section
from cxr_jax.reports.cohort import cohort_table
from cxr_jax.reports.decisions import describe_decision
from cxr_jax.reports.diseases import (
    Disease,
    class_titles,
    diseases_of,
    drawn_titles,
    has_one_threshold,
)
from cxr_jax.reports.flow import Flow, draw_flow, flow_of
from cxr_jax.reports.methods import Training, methods
from cxr_jax.reports.pages import data_uri, script_named, under_shareable_names, write_pages
from cxr_jax.reports.sheets import Margins, panels
from cxr_jax.reports.slider import slider_data
from cxr_jax.settings import Settings

_TITLES = {
    "test": "Internal test",
    "cross-validation": "Cross-validation",
    "other data": "Evaluation on other data",
}
_INCHES_PER_CHARACTER = 0.08


@dataclasses.dataclass(frozen=True)
class Report:
    metrics: Json
    predictions: Predictions
    predictor: Predictor
    data: Dataset  # one row for each prediction
    audit: Audit
    training: Training | None  # None for an export


def _draw_confusion(path: Path, metrics: Json) -> None:
    drawn = drawn_titles(metrics)
    name_width = _INCHES_PER_CHARACTER * max(map(len, drawn.values()))
    side = min(max(1.8, 0.5 * len(drawn)), 12)
    margins = Margins(left=0.45 + name_width, bottom=0.55 + name_width / 2)
    with panels(path, 1, 1, (side, side), margins) as (ax,):
        figures.draw_confusion(ax, metrics, drawn=drawn)


def _figures(
    folder: Path, report: Report, drawable: Sequence[Disease], flow: Flow
) -> dict[str, str]:
    """Draws those that suit this result, and gives each one's SVG for the page."""
    metrics = report.metrics
    draw_flow(folder / "flow", flow)
    if report.predictions.task.exclusive:
        _draw_confusion(folder / "confusion", metrics)
    plots: dict[str, curves.Plot] = {"roc": curves.roc, "reliability": curves.reliability}
    if curves.is_overlaid(drawable):
        plots["precision_recall"] = curves.precision_recall
    if _has_thresholds(metrics):
        plots["decision_curve"] = curves.decision_curve
    if drawable:
        for name, plot in plots.items():
            curves.draw_curves(folder / name, plot, drawable)
    if report.training and metrics["scored_on"] == "test":
        with panels(folder / "curves", 2, 2, (2.9, 1.7), Margins(left=0.72)) as axes:
            figures.draw_history(axes, report.training.history)
    return {path.stem: data_uri(path.read_bytes(), "svg+xml") for path in folder.glob("*.svg")}


def _has_thresholds(metrics: Json) -> bool:
    """No threshold can choose among three classes or more."""
    return "operating_point" in metrics or "per_finding" in metrics


def _opening(metrics: Json) -> Json:
    return {
        "title": _TITLES[metrics["scored_on"]],
        "alarms": metrics.get("alarms", []),
        "scored": summary.describe_scored(metrics),
        "headline": [(figure.title, cell_of(figure)) for figure in headline_of(metrics)],
        "internal": summary.describe_internal(metrics),
        "decision": describe_decision(metrics),
        "notes": summary.notes(metrics, shared=True),
    }


def _tables(report: Report) -> Json:
    metrics = report.metrics
    groups = under_shareable_names(metrics["subgroups"], report.data.examples, metrics["age_bands"])
    sites = {}
    if metrics.get("by"):
        sites[metrics["by"]] = results.named_folds(metrics, shared=True)
    by_group = {} if "operating_point" in metrics else {**groups, **sites}
    return {
        "main": results.main_table(metrics),
        "diseases": results.disease_table(metrics),
        "internal": results.internal_table(metrics),
        "further": results.further_tables(metrics),
        "folds": results.fold_table(metrics, shared=True),
        "subgroups": results.subgroup_tables(groups),
        "by_group": [results.auc_by_group(column, own) for column, own in by_group.items()],
        "cohort": cohort_table(metrics, report.predictions, report.audit.examples),
    }


def _with_what_the_run_knows(report: Report) -> Report:
    """Adds facts of the model's training that this kind of metrics.json does not hold."""
    if not report.training:
        return report
    settings, record, _ = report.training
    known: Json = {"labels": {"blank": settings.data.blank, "uncertain": settings.data.uncertain}}
    if record.finetuning:
        known["finetuning"] = dataclasses.asdict(record.finetuning)
    if report.metrics["scored_on"] == "cross-validation":
        known["split"] = dataclasses.asdict(record.split)
    return dataclasses.replace(report, metrics={**known, **report.metrics})


def _command(settings: Settings, metrics: Json) -> str:
    command = command_for(settings, with_paths=False)
    if "folds" not in metrics:
        return command
    by = ["--by", metrics["by"]] if metrics["by"] else []
    return command.replace("train", shlex.join(["crossvalidate", *by]), 1)


def write_report(folder: Path, report: Report) -> None:
    report = _with_what_the_run_knows(report)
    metrics, predictor, training = report.metrics, report.predictor, report.training
    diseases = diseases_of(metrics, report.predictions)
    drawable = curves.drawable(diseases)
    flow = flow_of(metrics)
    sliders = []
    if _has_thresholds(metrics):
        labelled = [disease for disease in diseases if len(disease.rows)]
        sliders = [slider_data(disease, has_one_threshold(metrics)) for disease in labelled]
        cases = gallery.disease_cases(labelled)
    else:
        cases = gallery.class_cases(report.predictions)
    write_pages(
        folder,
        "report",
        model=metrics["model"],
        scored_on=metrics["scored_on"],
        sees_only_lungs=predictor.spec.preprocessing.focus == "lungs",
        by=metrics.get("by"),
        opening=_opening(metrics),
        tables=_tables(report),
        figures=_figures(folder / "figures", report, drawable, flow),
        undrawn=len(diseases) - len(drawable),
        most_panels=curves.MOST_PANELS,
        has_one_threshold=has_one_threshold(metrics),
        overlaid=curves.is_overlaid(drawable),
        class_titles=class_titles(metrics),
        drawn_titles=drawn_titles(metrics),
        flow=flow.describe(),
        sliders=sliders,
        script=sliders and script_named("slider.js"),
        cases=gallery.case_gallery(cases, report.data, predictor),
        lung_finding=gallery.lung_gallery(report.data),
        refused=metrics.get("refused"),
        heat_maps=metrics.get("heat_maps"),
        audit=audit_section(report.audit),
        methods=methods(metrics, predictor.spec, predictor.calibration, training),
        command=training and _command(training.settings, metrics),
    )
