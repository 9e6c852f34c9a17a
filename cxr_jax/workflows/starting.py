"""What a run decides once, when it begins: its split, its model and its record."""

import collections
import dataclasses
import importlib.metadata
import logging
import platform

import jax
import numpy as np

from cxr_jax import __version__
from cxr_jax.config import command_for
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.loading import announce, open_source
from cxr_jax.data.refusals import find_problems, refused_labels
from cxr_jax.data.splits import Split, apply_parts
from cxr_jax.errors import UserError
from cxr_jax.models.spec import ModelSpec, preprocessing_for
from cxr_jax.runs.record import RunRecord
from cxr_jax.settings import Settings
from cxr_jax.tasks import Task, task_for
from cxr_jax.tasks.decision import wanted_decision
from cxr_jax.training.copies import with_copies
from cxr_jax.training.stages import Recipe, recipe_for
from cxr_jax.workflows.ancestry import Ancestor
from cxr_jax.workflows.splitting import Fold, draw_split

log = logging.getLogger(__name__)


def recipe_of(settings: Settings, spec: ModelSpec) -> Recipe:
    model = spec.build(freeze_backbone=settings.model.freeze_backbone)
    return recipe_for(settings, spec.task, frozen=getattr(model, "freeze_backbone", False))


def _check_learnable(data: Dataset, split: Split, task: Task, parts: np.ndarray) -> None:
    """`parts` are as they were drawn, before any image was refused."""
    if not task.exclusive and "validation" not in parts:
        raise UserError("This set has too few patients to leave any for validation. Add some.")
    membership = task.membership(task.targets(data.labels))
    learnt = membership[split.rows("train")].any(0)
    lost_a_part = set(parts) - set(split.parts) - {""}
    if lost_a_part or (task.exclusive and not learnt.all()):
        refused = collections.Counter(refused_labels(data.left_out))
        counts = ", ".join(f"{label} {count}" for label, count in refused.items())
        raise UserError(
            f"So many images seem to be no frontal chest films ({counts}) that a class or a part has "
            "none left. Mend them, or train with --config.data.focus=whole."
        )


def _say_what_is_painted(settings: Settings, task: Task, recipe: Recipe) -> None:
    could_paint = settings.data.focus == "lungs" and task.exclusive and len(task.classes) == 2
    if recipe.painting:
        log.info(
            "Copies of %r films with painted opacities are also learnt as %r.", *recipe.painting
        )
    elif settings.augment.opacities == "auto" and could_paint:
        log.info(
            "If the disease shows as opacities, the model travels better with "
            "--config.report.positive=CLASS --config.augment.opacities=always."
        )


def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in ("jax", "flax", "optax")}
    return {"cxr-jax": __version__, "python": platform.python_version(), **libraries}


def as_run_here(record: RunRecord, settings: Settings) -> RunRecord:
    """The record with this command, machine and software, which may not be those that began it."""
    main = recipe_of(settings, record.model).main
    return dataclasses.replace(
        record,
        precision=record.model.precision if main.on_features else main.schedule.precision,
        devices=f"{jax.device_count()} × {jax.local_devices()[0].device_kind}",
        versions=_versions(),
        command=command_for(settings),
    )


def begin(settings: Settings, fold: Fold | None = None) -> tuple[Dataset, Split, RunRecord]:
    """The images that have a part, their split, and the record of a new run."""
    options = settings.data
    ancestor = Ancestor.named_by(settings)
    preprocessing = preprocessing_for(settings.model, options)
    whole = open_source(options.source, preprocessing, options, skip_bad=options.skip_bad_files)
    announce(whole)
    task = task_for(whole.labels, whole.findings)
    task.check_decision(wanted_decision(settings.report))
    spec = ModelSpec.of(settings, task, preprocessing)
    if ancestor:
        spec = ancestor.shape(spec)
    problems = find_problems(whole, "train on all of each picture with --config.data.focus=whole")
    # Refused images are dealt too, so that the test part knows how many of them it would have had.
    parts, folds = draw_split(whole, task, settings, ancestor, fold)
    data, split = apply_parts(whole, parts, folds, settings.split_unit, problems)
    _check_learnable(data, split, task, parts)
    recipe = recipe_of(settings, spec)
    _say_what_is_painted(settings, task, recipe)
    record = RunRecord(
        spec,
        whole.summary(),
        split.summary,
        with_copies(data, split, recipe).class_weights(task, recipe.main).tolist(),
        refit=bool(recipe.refit),
        painted=bool(recipe.painting),
    )
    return data, split, record
