"""What refusing images that seem to be no frontal chest films costs each class or finding."""

import collections
from collections.abc import Iterable, Sequence

from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json
from cxr_jax.tasks import Task
from cxr_jax.tasks.finding_labels import NO_FINDING, read_findings


def _names(task: Task, label: str) -> list[str]:
    if task.exclusive or label == NO_FINDING:
        return [label]
    return read_findings(label).present


def _counts(task: Task, labels: Iterable[str]) -> collections.Counter[str]:
    return collections.Counter(name for label in labels for name in _names(task, label))


def refusal_rates(task: Task, scored: Sequence[str], refused: Sequence[str]) -> Json:
    """By class, how many images were refused, from the labels of those that were and were not."""
    totals, counts = _counts(task, [*scored, *refused]), _counts(task, refused)
    return {
        name: {"n": total, "refused": counts[name], "rate": counts[name] / total}
        for name, total in sorted(totals.items())
    }


def refusals(predictions: Predictions, refused: Sequence[str]) -> Json:
    """`refusal_rates`, and each class's sensitivity if its refused images count as missed."""
    task, labels = predictions.task, [example.label for example in predictions.examples]
    found: collections.Counter[str] = collections.Counter()
    for label, decision in zip(labels, predictions.decisions, strict=True):
        found.update(set(_names(task, label)) & set(_names(task, task.label_of(decision))))
    per_class = refusal_rates(task, labels, refused)
    for name, row in per_class.items():
        row["sensitivity"] = found[name] / row["n"]
    return {"n": len(refused), "per_class": per_class}
