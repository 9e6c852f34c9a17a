"""The kinds of label that a model can learn."""

from collections.abc import Sequence

from cxr_jax.errors import UserError
from cxr_jax.tasks.single_label import SingleLabel
from cxr_jax.tasks.task import Task

# Labels pose the first of these that accepts them. The last accepts any.
TASKS: list[type[Task]] = [
    SingleLabel,
]


def task_for(labels: Sequence[str]) -> Task:
    posed = (kind.for_labels(labels) for kind in TASKS)
    return next(task for task in posed if task)


def stored_task(kind: str, classes: Sequence[str]) -> Task:
    """The task that a run names. It is never guessed from the classes, whose names are free text."""
    for known in TASKS:
        if known.kind == kind:
            return known(tuple(classes))
    raise UserError(f"This cxr-jax has no task {kind!r}. Upgrade cxr-jax.")
