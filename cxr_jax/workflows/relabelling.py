"""Reading another source's labels as a model's own classes or findings."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence

import numpy as np

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.examples import label_key
from cxr_jax.data.sources.findings import UNCERTAIN, finding_key, presence, renamed_findings
from cxr_jax.errors import UserError, suggestion
from cxr_jax.tasks import Task
from cxr_jax.tasks.finding_labels import write_findings

log = logging.getLogger(__name__)

UNMAPPED = "label mapped to none"
_UNCERTAIN = "uncertain label"


def check_mapped_labels_exist(data: Dataset, label_map: Mapping[str, str]) -> None:
    names, key = (data.findings, finding_key) if data.findings else (set(data.labels), label_key)
    known = set(map(key, names))
    for source in label_map:
        if key(source) not in known:
            raise UserError(f"The data has no label {source!r} to map. {suggestion(source, names)}")


def _matched(names: Sequence[str], task: Task, label_map: Mapping[str, str]) -> dict[str, str]:
    """The model's class or finding for each name that has one, or "" if it is mapped to none."""
    key = label_key if task.exclusive else finding_key
    ours = {"": "", **{key(label): label for label in task.classes}}
    for target in label_map.values():
        if key(target) not in ours:
            raise UserError(
                f"The model has no class {target!r} to map to. {suggestion(target, task.classes)}"
            )
    mapped = {key(source): key(target) for source, target in label_map.items()}
    keys = {name: mapped.get(key(name), key(name)) for name in names}
    return {name: ours[own] for name, own in keys.items() if own in ours}


def _with_labels(data: Dataset, new_labels: Mapping[str, str]) -> Dataset:
    examples = [dataclasses.replace(e, label=new_labels[e.label]) for e in data.examples]
    return dataclasses.replace(data, examples=examples)


def _as_classes(data: Dataset, task: Task, label_map: Mapping[str, str]) -> Dataset:
    labels = sorted(set(data.labels))
    class_of = _matched(labels, task, label_map)
    if unknown := [label for label in labels if label not in class_of]:
        raise UserError(
            f"The model has no class for the labels {', '.join(map(repr, unknown))}; its classes "
            f"are {', '.join(task.classes)}. "
            "Map each with --map-label THEIRS=OURS, or leave it out with --map-label THEIRS=."
        )
    data = data.without(np.array([not class_of[label] for label in data.labels]), UNMAPPED)
    return _with_labels(data, class_of)


def _as_one_finding(data: Dataset, finding: str, label_map: Mapping[str, str]) -> Dataset:
    """Lists of findings as the classes 1 and 0 of a model that learnt one finding."""
    if not finding or label_map:
        raise UserError(
            f"{data.name} lists several findings for an image, and this model gives one class. "
            "Pick one with --config.data.columns.label=FINDING, which gives the labels 1 and 0, "
            "and name their classes with --map-label if the model's differ."
        )
    marks = {label: presence(label, finding) for label in set(data.labels)}
    if len(set(marks.values()) - {UNCERTAIN}) < 2:
        raise UserError(
            f"{data.name} needs images with and without {finding!r}. If it has another name "
            f"there, add --config.data.columns.label=NAME. {suggestion(finding, data.findings)}"
        )
    data = data.without(np.array([marks[label] == UNCERTAIN for label in data.labels]), _UNCERTAIN)
    return dataclasses.replace(_with_labels(data, marks), findings=(), picked_finding=finding)


def _as_findings(data: Dataset, task: Task, label_map: Mapping[str, str]) -> Dataset:
    """A finding that the source never names is unknown there, and so is not scored."""
    finding_of = _matched(data.findings, task, label_map)
    unlabelled = set(task.classes) - set(finding_of.values())
    if len(unlabelled) == len(task.classes):
        raise UserError(
            f"{data.name} names none of the model's findings ({', '.join(task.classes)}). "
            "Map its own with --map-label THEIRS=OURS."
        )
    if unlabelled:
        log.warning("Not scored, as the data never names them: %s.", ", ".join(sorted(unlabelled)))
    if unknown := [name for name in data.findings if name not in finding_of]:
        log.warning(
            "The model has no finding for %s. If it has another name, add --map-label THEIRS=OURS.",
            ", ".join(map(repr, unknown)),
        )

    def rewritten(label: str) -> str:
        present, uncertain = renamed_findings(label, finding_of)
        return write_findings(present, (uncertain | unlabelled) - present)

    data = _with_labels(data, {label: rewritten(label) for label in set(data.labels)})
    return dataclasses.replace(data, findings=task.classes)


def relabelled(
    data: Dataset, task: Task, label_map: Mapping[str, str], picked_finding: str = ""
) -> Dataset:
    """The set under the model's names. `picked_finding` is the one that its classes stand for."""
    if not task.exclusive:
        return _as_findings(data, task, label_map)
    if data.findings:
        return _as_one_finding(data, picked_finding, label_map)
    return _as_classes(data, task, label_map)
