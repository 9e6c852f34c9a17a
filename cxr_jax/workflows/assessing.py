"""Scoring a predictor on a set, and writing the results. Training and `evaluate` share it."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cxr_jax.audit.heat_maps import mask_scores, randomisation
from cxr_jax.audit.lung_heat import lung_heat
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.refusals import refused_labels
from cxr_jax.data.subgroups import shareable_groups
from cxr_jax.evaluation.alarms import alarms_of
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.evaluation.refusals import refusal_rates, refusals
from cxr_jax.evaluation.scoring import apply_thresholds, score
from cxr_jax.files import Json, write_json
from cxr_jax.inference.predictor import Predictor
from cxr_jax.reports.audit_page import Audit
from cxr_jax.reports.methods import Training
from cxr_jax.reports.report_page import Report, write_report
from cxr_jax.runs.stored_split import StoredSplit
from cxr_jax.settings import ReportSettings


def logits_of_set(
    predictor: Predictor, data: Dataset, features: Iterable[np.ndarray] | None = None
) -> np.ndarray:
    """`features` are a frozen backbone's outputs for `data`, where training has made them."""
    if features is None:
        rows: Iterable[np.ndarray] = (out.logits for out in predictor.outputs(data.views()))
    else:
        rows = predictor.logits_from(features)
    progress = tqdm(rows, "Scoring", len(data), leave=False, unit="image", disable=None)
    return np.array(list(progress))


def predict_set(
    predictor: Predictor, data: Dataset, features: Iterable[np.ndarray] | None = None
) -> Predictions:
    logits = logits_of_set(predictor, data, features)
    return Predictions.of_logits(predictor.spec.task, data.examples, logits, predictor.calibration)


def metrics_of(
    predictor: Predictor,
    predictions: Predictions,
    audit: Audit,
    seen: np.ndarray | None,
    report: ReportSettings,
) -> Json:
    """`seen` says whether training saw each image's patient, where that can be known."""
    return {
        **score(predictions, seen, predictor.calibration.decision, report),
        "thresholds": apply_thresholds(predictions, predictor.thresholds),
        "temperature": predictor.calibration.temperature,
        "probes": audit.content["probes"],
        "model": predictor.spec.name,
        "precision": predictor.precision,
        "focus": predictor.spec.preprocessing.focus,
    }


def assess_test_part(
    predictor: Predictor,
    test: Dataset,
    split: StoredSplit,
    audit: Audit,
    training: Training,
    features: Iterable[np.ndarray] | None = None,
) -> Report:
    learnt = {image.example.person for image in split.of_parts("train", "validation")} - {None}
    seen = np.array([example.person in learnt for example in test.examples]) if learnt else None
    predictions = predict_set(predictor, test, features)
    metrics = {
        **metrics_of(predictor, predictions, audit, seen, training.settings.report),
        "scored_on": "test",
        "data": dataclasses.asdict(training.record.data),
        "split": dataclasses.asdict(training.record.split),
        "epochs": len(training.history),
    }
    if training.record.finetuning:
        metrics["finetuning"] = dataclasses.asdict(training.record.finetuning)
    if predictor.spec.preprocessing.finds_lungs:
        used = [image.example.label for image in split.images]
        metrics["refused"] = {
            **refusals(predictions, refused_labels(split.left_out, "test")),
            "all_parts": refusal_rates(predictions.task, used, refused_labels(split.left_out)),
        }
    return Report(metrics, predictions, predictor, test, audit, training)


def with_alarms(report: Report, inherited: Sequence[Json] = ()) -> Report:
    """The report once its metrics are whole. On other data, `inherited` are the model's own alarms."""
    metrics = dict(report.metrics)
    if report.predictor.has_heat_maps:
        metrics["heat_maps"] = {"lung_heat": lung_heat(report.predictor, report.data)}
    nameable: set[str] = set()
    if column := metrics.get("by"):
        nameable = shareable_groups(report.data.examples).get(column, set())
    metrics["alarms"] = alarms_of(
        metrics, report.audit.content, inherited=inherited, nameable=nameable
    )
    return dataclasses.replace(report, metrics=metrics)


def write_results(folder: Path, report: Report) -> Json:
    """Adds the alarms and the heat-map checks, writes every file, and returns the metrics."""
    if "alarms" not in report.metrics:
        report = with_alarms(report)
    metrics = dict(report.metrics)
    if report.predictor.has_heat_maps:
        metrics["heat_maps"] = {
            **metrics["heat_maps"],
            **mask_scores(report.predictor, report.data),
            "randomisation": randomisation(report.predictor, report.data),
        }
    report.predictions.write(folder / "predictions.csv")
    write_json(folder / "audit.json", report.audit.content)
    write_json(folder / "metrics.json", metrics)
    write_report(folder, dataclasses.replace(report, metrics=metrics))
    return metrics
