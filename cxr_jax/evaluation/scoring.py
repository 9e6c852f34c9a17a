"""Everything that metrics.json says about one set of predictions."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from cxr_jax.data.subgroups import in_order, metadata_groups
from cxr_jax.evaluation import by_patient
from cxr_jax.evaluation.disease import disease_figures, with_intervals
from cxr_jax.evaluation.headline import Figure, headline_of
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json
from cxr_jax.metrics import confusion, ranking
from cxr_jax.metrics.intervals import Estimate, share
from cxr_jax.metrics.reliability import reliability
from cxr_jax.metrics.resampling import summary_estimates
from cxr_jax.metrics.sample import Sample, json_number
from cxr_jax.settings import ReportSettings
from cxr_jax.tasks import Task
from cxr_jax.tasks.class_names import disease_class
from cxr_jax.tasks.decision import NEVER, Decision
from cxr_jax.tasks.findings import FEWEST_CASES

__all__ = ["Figure", "headline_of", "score"]


def overall_estimates(sample: Sample) -> dict[str, Estimate]:
    """The metrics that sum up all classes or findings."""
    return {
        "auc": ranking.mean_auc(sample),
        "accuracy": share(sample.correct, sample.patients),
        **summary_estimates(sample),
    }


def _per_class(task: Task, sample: Sample) -> Json:
    rates = confusion.class_rates(confusion.image_tables(sample).sum(0))
    return {
        label: {
            "n": int(sample.present[:, index].sum()),
            **{name: json_number(values[index]) for name, values in rates.items()},
            "auc": json_number(ranking.auc(sample.cases(index)).value),
        }
        for index, label in enumerate(task.classes)
    }


def _overall(task: Task, sample: Sample) -> Json:
    return {
        "n": len(sample),
        "patients": len(np.unique(sample.patients)),
        **with_intervals(overall_estimates(sample)),
        "classes": list(task.classes),
        "per_class": _per_class(task, sample),
        "confusion_matrix": confusion.confusion_matrix(sample).tolist() if task.exclusive else None,
        "calibration": reliability(sample),
    }


def point_metrics(predictions: Predictions) -> Json:
    """The metrics that need no disease to be named, without their intervals."""
    metrics = _overall(predictions.task, predictions.sample)
    del metrics["intervals"]
    return metrics


def _has_too_few_cases(figures: Json) -> bool:
    fewest = min(figures["patients_positive"], figures["patients_negative"])
    return fewest < FEWEST_CASES or figures["threshold"] == NEVER


@dataclasses.dataclass(frozen=True)
class _Scorer:
    """Gives a whole set, a subgroup or the patients the same figures."""

    task: Task
    decision: Decision
    prevalence: float

    @property
    def diseases(self) -> tuple[str, ...]:
        return self.task.diseases(self.decision.positive)

    def _disease(self, sample: Sample, name: str) -> Json:
        cases = sample.cases(self.task.classes.index(name))
        threshold = self.decision.cutoffs.get(name, 0.5) if name in self.diseases else None
        return disease_figures(cases, name, threshold, self.prevalence)

    def figures(self, sample: Sample) -> Json:
        metrics = _overall(self.task, sample)
        if not self.task.exclusive:
            findings = {name: self._disease(sample, name) for name in self.task.classes}
            metrics["per_finding"] = findings
            metrics["too_few_cases"] = [
                name for name, figures in findings.items() if _has_too_few_cases(figures)
            ]
            metrics["uncertain"] = {name: len(sample) - findings[name]["n"] for name in findings}
        elif self.diseases:
            metrics["operating_point"] = self._disease(sample, self.diseases[0])
        else:
            for name, row in metrics["per_class"].items():
                # A class's own "n" stays the number of its images.
                metrics["per_class"][name] = {**self._disease(sample, name), **row}
        return metrics

    def part(self, sample: Sample, rows: np.ndarray) -> Json:
        """The figures of some rows. "interval" is that of the accuracy."""
        if not rows.any():
            return {"n": 0, "accuracy": None, "interval": None}
        metrics = self.figures(sample.select(rows))
        return {**metrics, "interval": metrics["intervals"]["accuracy"]}

    def by_patient(self, sample: Sample) -> Json | None:
        if len(np.unique(sample.patients)) == len(sample):
            return None
        if not self.diseases:
            joined = by_patient.by_most_images(sample)
            return {**self.figures(joined), "rule": by_patient.MOST_IMAGES}
        healthy = 1 - self.task.classes.index(self.diseases[0]) if self.task.exclusive else None
        joined = by_patient.by_any_image(sample, healthy)
        return {**self.figures(joined), "rule": by_patient.ANY_IMAGE}


def _decision_record(task: Task, decision: Decision) -> Json:
    record = dataclasses.asdict(decision)
    if task.exclusive and len(task.classes) == 2:
        record["positive_source"] = disease_class(task.classes, decision.positive).source
    return record


def score(
    predictions: Predictions, seen: np.ndarray | None, decision: Decision, report: ReportSettings
) -> Json:
    """`seen` says whether training saw each image's patient, where that can be known."""
    task, sample = predictions.task, predictions.sample
    scorer = _Scorer(task, decision, report.prevalence)
    has_patient = np.array([bool(example.patient) for example in predictions.examples])
    unseen = None
    if seen is not None and has_patient.any():
        unseen = scorer.part(sample, has_patient & ~seen)
    subgroups = {
        column: {group: scorer.part(sample, groups == group) for group in in_order(groups)}
        for column, groups in metadata_groups(predictions.examples, report.age_bands).items()
    }
    return {
        "task": task.kind,
        **scorer.figures(sample),
        "decision": _decision_record(task, decision),
        "interval_unit": "patient" if has_patient.any() else "image",
        "by_patient": scorer.by_patient(sample),
        "unseen_patients": unseen,
        "age_bands": report.age_bands,
        "subgroups": subgroups,
    }


def apply_thresholds(predictions: Predictions, thresholds: Mapping[str, float]) -> Json:
    """The sensitivity and specificity that each class's threshold gives here."""
    results = {}
    for label, threshold in thresholds.items():
        cases = predictions.cases(label)
        positive, flagged = cases.present, cases.risks >= threshold
        results[label] = {
            "threshold": threshold,
            "sensitivity": float(flagged[positive].mean()) if positive.any() else None,
            "specificity": float(1 - flagged[~positive].mean()) if not positive.all() else None,
        }
    return results
