"""A recipe as a list of stages, each of which says what learns, on which rows, and how."""

import dataclasses
import math
from collections.abc import Sequence

import jax
import numpy as np

from cxr_jax.data.splits import Split
from cxr_jax.errors import UserError
from cxr_jax.settings import AugmentSettings, ReportSettings, Settings, TrainSettings
from cxr_jax.tasks.class_names import names_an_opacity, normal_class

VALIDATION_COPY = "copy of a validation image"  # a part that only a refit learns from
_IMBALANCE = 1.5  # the largest class over the smallest, from which "auto" weights them
_AMPERE = 8


@dataclasses.dataclass(frozen=True)
class Stage:
    """Each stage starts from the model's initial variables, and the last one's model is kept."""

    head_only: bool
    parts: tuple[str, ...]  # those that it learns from
    schedule: TrainSettings
    augment: AugmentSettings

    @property
    def validates(self) -> bool:
        """Such a stage gives the history, the checkpoints and the calibration. It comes first.

        Any other is redone from its start after an interruption, so it must be short.
        """
        return "validation" not in self.parts

    @property
    def on_features(self) -> bool:
        """Whether the backbone's output for an image never changes, and is computed once."""
        return self.head_only and not self.augment.changes_images

    def steps_per_epoch(self, split: Split) -> int:
        return math.ceil(len(split.rows(*self.parts)) / self.schedule.batch_size)

    def class_weights(self, membership: np.ndarray) -> np.ndarray:
        """Each class's weight in the loss, from which classes this stage's images have."""
        counts = membership.sum(0)
        setting = self.schedule.class_weights
        imbalanced = counts.max() >= _IMBALANCE * counts.min()
        if setting == "balanced" or (setting == "auto" and imbalanced):
            return (counts.mean() / counts).astype(np.float32)
        return np.ones(len(counts), np.float32)


@dataclasses.dataclass(frozen=True)
class Recipe:
    stages: tuple[Stage, ...]
    seed: int
    report: ReportSettings  # how the decision is set
    painting: tuple[str, str] | None = (
        None  # the class to paint opacities into, and what it becomes
    )


def compute_dtype(precision: str) -> str:
    """bfloat16 where the hardware has it, which on NVIDIA cards is from Ampere on."""
    if precision != "auto":
        return precision
    device = jax.local_devices()[0]
    generation = str(getattr(device, "compute_capability", "")).partition(".")[0]
    native = device.platform == "tpu" or (generation.isdigit() and int(generation) >= _AMPERE)
    return "bfloat16" if native else "float32"


def _painting(settings: Settings, classes: Sequence[str]) -> tuple[str, str] | None:
    """Among several diseases, a painted opacity would belong to none in particular."""
    normal = normal_class(classes, settings.report.positive)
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


def recipe_for(settings: Settings, classes: Sequence[str], *, frozen: bool) -> Recipe:
    schedule = dataclasses.replace(
        settings.train, precision=compute_dtype(settings.train.precision)
    )
    if settings.follows_paper and schedule.class_weights == "auto":
        schedule = dataclasses.replace(schedule, class_weights="none")
    stages = [Stage(frozen, ("train",), schedule, settings.augment)]
    if schedule.refit == "auto" and stages[0].on_features:
        stages.append(
            dataclasses.replace(stages[0], parts=("train", "validation", VALIDATION_COPY))
        )
    return Recipe(tuple(stages), settings.seed, settings.report, _painting(settings, classes))
