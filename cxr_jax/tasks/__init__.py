"""The kinds of label that a model can learn."""

from collections.abc import Sequence

from cxr_jax.errors import UserError
from cxr_jax.tasks.findings import Findings
from cxr_jax.tasks.single_label import SingleLabel
from cxr_jax.tasks.task import Task

TASKS: list[type[Task]] = [SingleLabel, Findings]


def task_for(labels: Sequence[str], findings: Sequence[str] = ()) -> Task:
    """The task that a set poses. Its source says which `findings` its labels list, if they do."""
    if findings:
        return Findings(tuple(sorted(findings)))
    return SingleLabel(tuple(sorted(set(labels))))


def stored_task(kind: str, classes: Sequence[str]) -> Task:
    """The task that a run names. It is never guessed from the classes, whose names are free text."""
    for known in TASKS:
        if known.kind == kind:
            return known(tuple(classes))
    raise UserError(f"This cxr-jax has no task {kind!r}. Upgrade cxr-jax.")
