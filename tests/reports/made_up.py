"""Reports of made-up risks, so that each kind of page can be tested without training."""

import dataclasses

import numpy as np

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.examples import Example
from cxr_jax.data.store import Facts
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.evaluation.scoring import score
from cxr_jax.inference.predictor import Predictor
from cxr_jax.models.spec import ModelSpec
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.preprocess.view import View
from cxr_jax.reports.audit_page import Audit
from cxr_jax.reports.report_page import Report
from cxr_jax.settings import ReportSettings
from cxr_jax.tasks import task_for
from cxr_jax.tasks.calibration import OUT_OF_FOLD, Calibration, HeldOut
from cxr_jax.tasks.finding_labels import write_findings

SITES = ("North Clinic", "South", "West")
_PROBES = {"border": {"balanced_accuracy": 0.55, "chance": 0.5}}
_AUDIT = {
    "findings": [],
    "protocol": "five folds by patient",
    "probes": _PROBES,
    "metadata": {},
    "duplicates": {"pairs": []},
}


class _GreyViews:
    preprocessing = Preprocessing(16)

    def view(self, path, facts):
        return View(np.full((16, 16), 128, np.uint8))


class _WithoutMaps(Predictor):
    has_heat_maps = False


def class_labels(names, count=240):
    return np.random.default_rng(0).choice(names, count).tolist()


def finding_labels(prevalences, count=240):
    """A twentieth of the labels of the first finding are uncertain."""
    rng, names = np.random.default_rng(0), np.array(list(prevalences))
    present = rng.random((count, len(names))) < list(prevalences.values())
    labels = []
    for row, own in enumerate(present):
        is_uncertain = row % 20 == 0 and not own[0]
        labels.append(write_findings(names[own].tolist(), names[:1].tolist() * is_uncertain))
    return labels


def _dataset(labels, findings):
    examples = []
    for row, label in enumerate(labels):
        patient = row // 2
        metadata = {"sex": "FM"[patient % 2], "age": str(18 + patient * 11 % 70)}
        examples.append(Example(f"{row}.png", label, f"id{patient}", metadata=metadata))
    facts = [Facts(str(row), 16, 16, "PNG") for row in range(len(labels))]
    thumbnails = np.zeros((len(labels), 1, 1), np.uint8)
    store = _GreyViews()
    return Dataset("m.csv", "local files", examples, facts, thumbnails, store, findings=findings)


def outside_report(labels, findings=(), settings=ReportSettings(), seed=0):  # noqa: B008
    """An export's evaluation on other data."""
    data, task = _dataset(labels, tuple(findings)), task_for(labels, findings)
    targets = task.targets(labels)
    membership = task.membership(targets)
    logits = 1.5 * membership + np.random.default_rng(seed).normal(size=membership.shape)
    held_out = HeldOut(logits, targets, np.arange(len(labels)) // 2, OUT_OF_FOLD)
    calibration = Calibration.fit(task, held_out, settings)
    risks = calibration.risks(task, logits)
    predictions = Predictions(task, data.examples, risks, calibration.decide(task, risks))
    metrics = {
        **score(predictions, None, calibration.decision, settings),
        "model": "resnet18",
        "probes": _PROBES,
        "alarms": [],
        "scored_on": "other data",
        "data": dataclasses.asdict(data.summary()),
        "labels": {"blank": "absent", "uncertain": "ignore"},
        "internal": None,
        "patients_checked": False,
        "same_patient_as_left_out": 0,
        "left_out": {"trained_on": 0},
    }
    spec = ModelSpec("resnet18", "pooled", task, _GreyViews.preprocessing)
    audit = Audit({**_AUDIT, "classes": list(task.classes)}, data.examples, None)
    return Report(metrics, predictions, _WithoutMaps(spec, {}, calibration), data, audit, None)


def with_metrics(report, **changes):
    return dataclasses.replace(report, metrics={**report.metrics, **changes})


def by_site(report):
    """The same predictions, as a cross-validation that held out each of three sites."""
    decision, predictions = report.predictor.calibration.decision, report.predictions
    folds = []
    for place, site in enumerate(SITES):
        rows = np.flatnonzero(predictions.groups % len(SITES) == place).tolist()
        scores = score(predictions.select(rows), None, decision, ReportSettings())
        folds.append({"name": site, "threshold": 0.4 + place / 10, **scores})
    return with_metrics(report, scored_on="cross-validation", by="site", folds=folds)
