"""A recipe as a list of stages, each of which says what learns, on which rows, and how."""

import dataclasses
import math

import numpy as np

from cxr_jax.data.splits import Split
from cxr_jax.errors import UserError
from cxr_jax.models.precision import step_precision
from cxr_jax.settings import AugmentSettings, ReportSettings, Settings, TrainSettings
from cxr_jax.tasks import Task
from cxr_jax.tasks.class_names import names_an_opacity

VALIDATION_COPY = "copy of a validation image"  # a part that only a refit learns from
EVERY_LEARNT_PART = ("train", "validation", VALIDATION_COPY)
_HEAD_BATCH = 32
_IMBALANCE = 1.5  # the largest class over the smallest, from which "auto" weights them


@dataclasses.dataclass(frozen=True)
class Stage:
    """What learns, on which rows, and how."""

    head_only: bool
    parts: tuple[str, ...]  # those that it learns from
    schedule: TrainSettings
    augment: AugmentSettings
    adapter_rank: int = 0  # above 0, the backbone learns through adapters alone

    @property
    def keeps_backbone(self) -> bool:
        """Whether the backbone's own weights stay as they are."""
        return self.head_only or self.adapter_rank > 0

    @property
    def on_features(self) -> bool:
        """Whether the backbone's output for an image never changes, and is computed once."""
        return self.head_only and not self.augment.changes_images

    def steps_per_epoch(self, split: Split) -> int:
        return math.ceil(len(split.rows(*self.parts)) / self.schedule.batch_size)

    def class_weights(self, membership: np.ndarray) -> np.ndarray:
        """Each class's weight in the loss, from which classes this stage's images have."""
        counts = membership.sum(0).clip(1)
        setting = self.schedule.class_weights
        imbalanced = counts.max() >= _IMBALANCE * counts.min()
        if setting == "balanced" or (setting == "auto" and imbalanced):
            return (counts.mean() / counts).astype(np.float32)
        return np.ones(len(counts), np.float32)


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Only `main` has a history and checkpoints. The others train heads, and are redone if stopped."""

    main: Stage
    head_first: Stage | None  # gives the head that adapters start from, and must beat
    refit: Stage | None  # gives the final head, and the out-of-fold predictions
    seed: int
    report: ReportSettings  # how the decision is set
    # The class to paint opacities into, and what it becomes.
    painting: tuple[str, str] | None = None

    @property
    def stages(self) -> list[Stage]:
        return [stage for stage in (self.head_first, self.main, self.refit) if stage]


def _painting(settings: Settings, task: Task) -> tuple[str, str] | None:
    """Among several diseases, a painted opacity would belong to none in particular."""
    classes = task.classes
    normal = task.normal_class(settings.report.positive)
    wish = settings.augment.opacities
    if normal is None or len(classes) != 2 or settings.data.focus != "lungs":
        if wish == "always":
            raise UserError(
                "augment.opacities=always needs data.focus=lungs and two classes, of which "
                "report.positive names the disease."
            )
        return None
    (disease,) = set(classes) - {normal}
    paints = wish == "always" or (wish == "auto" and names_an_opacity(disease))
    return (normal, disease) if paints else None


def _head_first(main: Stage) -> Stage:
    schedule = dataclasses.replace(
        main.schedule,
        epochs=main.schedule.head_epochs,
        batch_size=_HEAD_BATCH,
        optimizer="sgd",
        learning_rate=main.schedule.head_learning_rate,
        weight_decay=main.schedule.head_weight_decay,
        schedule="cosine",
        precision="float32",
    )
    return Stage(True, main.parts, schedule, AugmentSettings(copies=main.augment.copies))


def recipe_for(settings: Settings, task: Task, *, frozen: bool) -> Recipe:
    precision = step_precision(settings.train.precision)
    if frozen and not settings.augment.changes_images:
        precision = "float32"  # rounding would save a head nothing
    schedule = dataclasses.replace(settings.train, precision=precision)
    if not task.exclusive or (settings.follows_paper and schedule.class_weights == "auto"):
        schedule = dataclasses.replace(schedule, class_weights="none")
    rank = settings.model.adapter_rank
    if rank and frozen:
        raise UserError(
            "A frozen backbone learns nothing. Set model.adapter_rank=0, or unfreeze it."
        )
    main = Stage(frozen, ("train",), schedule, settings.augment, rank)
    head_first = _head_first(main) if rank else None
    head = head_first or main
    refit = None
    if schedule.refit == "auto" and head.on_features:
        refit = dataclasses.replace(head, parts=EVERY_LEARNT_PART)
    painting = _painting(settings, task)
    return Recipe(main, head_first, refit, settings.seed, settings.report, painting)
