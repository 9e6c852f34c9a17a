"""How long a table's runs will take on this machine, from a few timed steps of each model."""

import logging
import math
import time
from typing import NamedTuple

import jax
import numpy as np
from flax.traverse_util import unflatten_dict

from cxr_jax.data.examples import Example, class_counts
from cxr_jax.data.loading import prepared_file
from cxr_jax.data.sources import list_source
from cxr_jax.errors import Unavailable, UserError
from cxr_jax.models.pretrained.porter import variable_shapes
from cxr_jax.models.spec import ModelSpec, preprocessing_for
from cxr_jax.papers.study import Study
from cxr_jax.settings import Settings
from cxr_jax.tasks.single_label import SingleLabel
from cxr_jax.training.loop import steps_in_a_dispatch
from cxr_jax.training.optimisers import make_schedule
from cxr_jax.training.step import Batch, Steps, replicate
from cxr_jax.workflows.starting import recipe_of

log = logging.getLogger(__name__)

_TIMED_SECONDS = 3
_SCORING_SHARE = 1 / 3  # of the time that learning from an image takes
_PROGRAMS_IN_A_RUN = 2  # the training step, and as much again for scoring and heat maps
_REPORT_SECONDS = 15


class Pace(NamedTuple):
    compiling: float  # seconds
    learning: float  # seconds for one image
    scoring: float


def _examples(config: Settings) -> list[Example]:
    try:
        if file := prepared_file(config.data.source):
            return file.open().examples
        return list_source(config.data.source, config.data).examples
    except Unavailable:  # its rows will say so
        return []


def _blank_batches(config: Settings, size: int) -> Batch:
    devices = jax.local_device_count()
    shape = (
        devices,
        steps_in_a_dispatch(config.train),
        math.ceil(config.train.batch_size / devices),
    )
    zeros = np.zeros(shape, np.int32)
    return Batch(np.zeros((*shape, size, size), np.uint8), zeros, np.ones(shape, np.float32), zeros)


def _pace(config: Settings, classes: int) -> Pace:
    log.info("Timing a few steps of %s.", config.model.name)
    preprocessing = preprocessing_for(config.model, config.data)
    spec = ModelSpec.of(config, SingleLabel(tuple(map(str, range(classes)))), preprocessing)
    stage = recipe_of(config, spec).main
    if stage.on_features:
        raise UserError("--estimate cannot time a frozen backbone whose images are not augmented.")
    steps = Steps.of(spec, stage, make_schedule(stage.schedule, steps_per_epoch=100))
    shapes = variable_shapes(steps.model, preprocessing.size)
    zeros = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    state = replicate(steps.initial_state(unflatten_dict(zeros, sep="/")))
    batches = _blank_batches(config, preprocessing.size)
    count = np.int32(batches.numbers.shape[1])
    seconds: list[float] = []
    while len(seconds) < 3 or sum(seconds[1:]) < _TIMED_SECONDS:
        start = time.perf_counter()
        state = jax.block_until_ready(steps.train(state, batches, count, np.int32(0)))
        seconds.append(time.perf_counter() - start)
    learning = float(np.median(seconds[1:])) / batches.numbers.size
    return Pace(seconds[0], learning, learning if stage.head_only else _SCORING_SHARE * learning)


def _seconds_of_a_run(config: Settings, images: int, pace: Pace) -> float:
    tested = images * config.split.test
    is_fold = config.split.scheme == "holdout_kfold"
    validated = (images - tested) * (1 / config.split.folds if is_fold else config.split.validation)
    epoch = (images - tested - validated) * pace.learning + validated * pace.scoring
    fixed = _PROGRAMS_IN_A_RUN * pace.compiling + _REPORT_SECONDS
    return config.train.epochs * epoch + tested * pace.scoring + fixed


def estimate(study: Study) -> str:
    paces: dict[tuple[str, str], Pace] = {}
    runs, seconds = 0, 0.0
    for name in study.selected:
        config, waiting = study.config(name), study.runs_left(name)
        if not (waiting and (examples := _examples(config))):
            continue
        model = config.model.name, config.model.head
        if model not in paces:
            paces[model] = _pace(config, len(class_counts(examples)))
        runs += waiting
        seconds += waiting * _seconds_of_a_run(config, len(examples), paces[model])
    duration = f"{seconds / 3600:.1f} hours" if seconds >= 3600 else f"{seconds / 60:.1f} minutes"
    counted = "1 run" if runs == 1 else f"{runs} runs"
    return f"{counted} to train, which will take about {duration} on this machine."
