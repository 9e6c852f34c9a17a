"""Drawing a new run's parts and folds, so that no image is held out from a model that knows it."""

import logging
from typing import NamedTuple

import numpy as np

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.groups import Pair, connected_groups
from cxr_jax.data.splits import draw_folds, draw_parts, linked_pairs
from cxr_jax.errors import UserError
from cxr_jax.settings import Settings
from cxr_jax.tasks import Task
from cxr_jax.workflows.ancestry import Ancestor

log = logging.getLogger(__name__)


class Fold(NamedTuple):
    """One run of a cross-validation, by the paths of its images."""

    tested: frozenset[str]
    learnt: frozenset[str]


def kept_together(data: Dataset, settings: Settings) -> list[Pair]:
    return [] if settings.follows_paper else linked_pairs(data, settings.split_unit)


def _known_to(ancestor: Ancestor, data: Dataset, together: list[Pair]) -> np.ndarray:
    """The pictures that it has seen, with their patients' other images."""
    seen = ancestor.pictures.match(data.pictures, data.thumbnails)
    groups = connected_groups(len(data), together)
    known = np.isin(groups, groups[seen])
    if known.all():
        raise UserError(
            f"The model in {ancestor.path} has seen every patient of this set, so none is left to "
            "validate or test on. Add new patients, or raise train.epochs in its own run."
        )
    if known.any():
        log.info("The earlier model knows %d of these images. They only train.", known.sum())
    if not ancestor.pictures.complete:
        log.warning(
            "%s does not say what it trained on, so test images may be among that.", ancestor.path
        )
    return known


def draw_split(
    data: Dataset, task: Task, settings: Settings, ancestor: Ancestor | None, fold: Fold | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's part, or "" where it is left out, and its fold."""
    together = kept_together(data, settings)
    given = np.array([example.part for example in data.examples], object)
    unused = np.zeros(len(data), bool)
    if fold:
        unused = np.array([example.path not in fold.learnt for example in data.examples])
        given = np.where(unused, "test", "").astype(object)
        unused &= np.array([example.path not in fold.tested for example in data.examples])
    known = _known_to(ancestor, data, together) if ancestor else np.zeros(len(data), bool)
    given[known] = ""
    strata, split, seed = task.strata(data.labels), settings.split, settings.seed
    parts = draw_parts(
        given.tolist(), strata, together, split, seed, are_classes=task.exclusive, pinned=known
    )
    parts[unused] = ""
    dealt = np.isin(parts, ("train", "validation")) & ~known
    return parts, draw_folds(dealt, strata, together, split.folds, seed)
