"""What a run decides once, when it begins: its split, its model and its record."""

import dataclasses
import importlib.metadata
import platform

import jax
import numpy as np

from cxr_jax import __version__
from cxr_jax.config import command_for
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.loading import announce, open_source
from cxr_jax.data.splits import Split, apply_parts, draw_parts, linked_pairs
from cxr_jax.models.spec import ModelSpec, preprocessing_for
from cxr_jax.runs.record import RunRecord
from cxr_jax.settings import Settings
from cxr_jax.tasks import Task, task_for
from cxr_jax.training.stages import Recipe, recipe_for


def recipe_of(settings: Settings, spec: ModelSpec) -> Recipe:
    model = spec.build(freeze_backbone=settings.model.freeze_backbone)
    return recipe_for(settings, frozen=getattr(model, "freeze_backbone", False))


def _draw(data: Dataset, task: Task, settings: Settings) -> np.ndarray:
    together = [] if settings.follows_paper else linked_pairs(data, settings.split_unit)
    given = [example.part for example in data.examples]
    return draw_parts(given, task.strata(data.labels), together, settings.split, settings.seed)


def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in ("jax", "flax", "optax")}
    return {"cxr-jax": __version__, "python": platform.python_version(), **libraries}


def as_run_here(record: RunRecord, settings: Settings) -> RunRecord:
    """The record with this command, machine and software, which may not be those that began it."""
    return dataclasses.replace(
        record,
        precision=recipe_of(settings, record.model).stages[0].schedule.precision,
        devices=f"{jax.device_count()} × {jax.local_devices()[0].device_kind}",
        versions=_versions(),
        command=command_for(settings),
    )


def begin(settings: Settings) -> tuple[Dataset, Split, RunRecord]:
    """The images that have a part, their split, and the record of a new run."""
    options = settings.data
    preprocessing = preprocessing_for(settings.model, options)
    whole = open_source(options.source, preprocessing, options, skip_bad=options.skip_bad_files)
    announce(whole)
    task = task_for(whole.labels)
    data, split = apply_parts(whole, _draw(whole, task, settings), settings.split_unit)
    spec = ModelSpec.of(settings.model, task, preprocessing)
    first, *later = recipe_of(settings, spec).stages
    targets = task.targets(data.labels)[split.rows(*first.parts)]
    class_weights = first.class_weights(task.membership(targets)).tolist()
    record = RunRecord(spec, whole.summary(), split.summary, class_weights, refit=bool(later))
    return data, split, record
