"""One run: data, split, training or resuming, and the test part's results."""

import dataclasses
import hashlib
import importlib.metadata
import logging
import platform
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from cxr_jax import __version__
from cxr_jax.audit.duplicates import find_duplicates
from cxr_jax.config import (
    bundled_configs,
    flatten,
    follows_paper,
    load_config,
    make_config,
    split_unit,
)
from cxr_jax.data.examples import PARTS
from cxr_jax.data.loading import open_source
from cxr_jax.data.prepared import PreparedSet, describe_data
from cxr_jax.data.sources.listing import canonical
from cxr_jax.data.splits import Split, check_one_label_each, equal_pairs, make_split
from cxr_jax.errors import UserError
from cxr_jax.experiment.evaluating import assess_test_part
from cxr_jax.files import PathLike, absolute, read_json
from cxr_jax.models import create_model
from cxr_jax.pretrained.initial import initial_variables, normalisation_for, pretrained_variables
from cxr_jax.reports.summary import describe_split
from cxr_jax.runs.checkpoints import newest_sound
from cxr_jax.runs.folder import RunFolder
from cxr_jax.training import hosts
from cxr_jax.training.loop import Trainer
from cxr_jax.training.recorder import Recorder, state_from_checkpoint
from cxr_jax.training.step import State, replicate

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Result:
    workdir: Path
    metrics: dict[str, Any]  # the content of metrics.json


def resolve_config(config: ConfigDict | Mapping[str, Any] | PathLike) -> ConfigDict:
    """A checked copy whose paths are absolute."""
    config = (
        make_config(config) if isinstance(config, ConfigDict | Mapping) else load_config(config)
    )
    if not config.data.source:
        raise UserError("This config names no data. Add --config.data.source=FOLDER_OR_MANIFEST.")
    config.data.source = canonical(config.data.source)
    if config.model.weights not in ("imagenet", "none"):
        config.model.weights = str(absolute(config.model.weights))
    return config


def split_for(config: ConfigDict, data: PreparedSet) -> Split:
    together: list[tuple[int, int]] = []
    if not follows_paper(config):
        together += equal_pairs(facts.picture for facts in data.facts)
        check_one_label_each(data.examples, together)
    if split_unit(config) == "patient":
        together += equal_pairs(e.patient for e in data.examples)
        together += [(pair.first, pair.second) for pair in find_duplicates(data)]
    return make_split(data.examples, together, config.split, config.seed)


def _command(config: ConfigDict) -> str:
    if config.name not in bundled_configs():
        return "cxr-jax train --config config.json"
    base = flatten(load_config(bundled_configs()[config.name]))
    changed = [
        f"--config.{key}={value}" for key, value in flatten(config).items() if value != base[key]
    ]
    return shlex.join(["cxr-jax", "train", "--config", config.name, *changed])


def _record(
    config: ConfigDict, data: PreparedSet, split: Split, trainer: Trainer
) -> dict[str, Any]:
    model = {
        "name": config.model.name,
        "head": config.model.head,
        "classes": data.classes,
        "image_size": config.data.image_size,
    }
    return {
        "model": {**model, **trainer.steps.normalisation._asdict()},
        "data": data.summary(),
        "split": {
            "by": split_unit(config) if any(e.patient for e in data.examples) else "image",
            "patients_known": any(e.patient for e in data.examples),
            "ready_made": split.ready_made,
            **{part: len(split.rows(part)) for part in PARTS},
            "left_out": len(split.rows("")),
            "fingerprint": hashlib.sha256(",".join(split.parts).encode()).hexdigest()[:16],
        },
        "class_weights": trainer.class_weights.tolist(),
        "refit": trainer.refits,
        "precision": trainer.steps.dtype,
        "devices": f"{jax.device_count()} × {jax.local_devices()[0].device_kind}",
        "versions": {
            "cxr-jax": __version__,
            "python": platform.python_version(),
            **{name: importlib.metadata.version(name) for name in ("jax", "flax", "optax")},
        },
        "command": _command(config),
    }


def _initial_variables(config: ConfigDict, trainer: Trainer) -> dict[str, Any]:
    model = trainer.steps.model
    pretrained = pretrained_variables(model, config.model.name, config.model.weights)
    return initial_variables(model, config.data.image_size, config.seed, pretrained)


def _fit(config: ConfigDict, trainer: Trainer, state: State, recorder: Recorder | None) -> None:
    """The refit comes first, so that the last checkpoint holds it. It takes seconds to redo."""
    if trainer.refits and int(state.step) < config.train.epochs * trainer.steps_per_epoch:
        refitted = trainer.refit(_initial_variables(config, trainer))
        if recorder:
            recorder.refitted = refitted
    trainer.fit(state, recorder)


def _start(
    run: RunFolder, config: ConfigDict, data: PreparedSet, split: Split, trainer: Trainer
) -> tuple[State, Recorder | None]:
    """The state to go on from, and a recorder unless training is already complete."""
    record = _record(config, data, split, trainer)
    run.check_accepts(config)
    run.check_same_data(record)
    checkpoint = newest_sound(run.checkpoints)
    if checkpoint:
        state = state_from_checkpoint(
            checkpoint, trainer.steps.initial_state(checkpoint.trees["last"]["variables"])
        )
    else:
        state = trainer.initial_state(_initial_variables(config, trainer))
    step, last_step = int(state.step), config.train.epochs * trainer.steps_per_epoch
    if step > last_step:
        raise UserError(
            f"{run.path} has already trained past epoch {config.train.epochs}. Raise "
            "train.epochs, or choose another --workdir."
        )

    examples = [
        dataclasses.replace(e, part=str(part), where="")
        for e, part in zip(data.examples, split.parts, strict=True)
    ]
    if (
        step < last_step
        or run.config() != config
        or run.examples()[0] != [e for e in examples if e.part]
    ):
        run.withdraw_results()
        run.write_start(config, record, examples, [f.picture for f in data.facts], data.thumbnails)
    if checkpoint:
        log.info("Resuming at step %d of %d.", step, last_step)
        run.write_history(checkpoint.progress.history)
    return replicate(hosts.from_first(state)), Recorder(
        run, config.train, checkpoint
    ) if step < last_step else None


def train(
    config: ConfigDict | Mapping[str, Any] | PathLike, workdir: PathLike | None = None
) -> Result:
    """Trains, or resumes, the run in `workdir`, and scores its test part.

    `config` is a config, a mapping of the keys that differ from the defaults, or a config's name.
    """
    config = resolve_config(config)
    run = RunFolder(workdir or Path("runs") / config.name)
    run.check_accepts(config)
    create_model(config.model.name, 2, head=config.model.head)  # a wrong name fails before decoding

    data = open_source(
        config.data.source,
        config.data.image_size,
        config.data.columns.to_dict(),
        skip_bad=config.data.skip_bad_files,
    )
    split = split_for(config, data)
    model = create_model(
        config.model.name,
        len(data.classes),
        head=config.model.head,
        freeze_backbone=config.model.freeze_backbone,
    )
    trainer = Trainer(config, model, normalisation_for(config.model.name), data, split)
    record = _record(config, data, split, trainer)
    log.info("Data: %s", describe_data(record["data"]))
    log.info("Split: %s", describe_split(record["split"]))
    log.info("Model: %s in %s on %s", config.model.name, record["precision"], record["devices"])
    hosts.check_same(
        repr(
            (
                record["data"]["fingerprint"],
                record["split"],
                config.train,
                config.augment,
                config.seed,
            )
        )
    )

    if not hosts.is_first():
        state = trainer.initial_state(_initial_variables(config, trainer))
        _fit(config, trainer, replicate(hosts.from_first(state)), None)
        hosts.leave()
        return Result(run.path, {})
    with run.locked():
        _fit(config, trainer, *_start(run, config, data, split, trainer))
        hosts.leave()
        if not run.metrics.exists():
            summaries = trainer.summaries.rows if trainer.steps.on_summaries else None
            assess_test_part(run, data, split.parts, summaries)
        return Result(run.path, read_json(run.metrics))
