"""cxr-jax as a contender, through the same code that its commands use."""

import contextlib
import dataclasses
import os

import flax.linen as nn
import jax
import numpy as np
from flax.traverse_util import unflatten_dict

import cxr_jax
from cxr_jax import recipes
from cxr_jax.config import make_settings
from cxr_jax.data.decode import grey_pixels
from cxr_jax.inference.predictor import Predictor
from cxr_jax.models.network import Variables
from cxr_jax.models.pretrained.porter import variable_shapes
from cxr_jax.models.spec import ModelSpec
from cxr_jax.parallel import ordered_map
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.runs.folder import RunFolder
from cxr_jax.settings import Settings
from cxr_jax.tasks.calibration import Calibration
from cxr_jax.tasks.single_label import SingleLabel
from cxr_jax.training.adapters import with_adapters
from cxr_jax.training.fit import Fit
from cxr_jax.training.optimisers import make_schedule
from cxr_jax.training.recorder import Recorder
from cxr_jax.training.step import Batch, Steps, replicate, to_host
from cxr_jax.workflows.starting import begin, recipe_of
from scripts.benchmarks.worker import (
    ADAPTER_RANK,
    CLASSES,
    LUNG_MODEL,
    STEPS_IN_A_GPU_CALL,
    Task,
    Work,
    listed_files,
    random_images,
    serve,
)


def _settings(task: Task, source: str = "") -> Settings:
    sizes = {
        "data.image_size": task.size,
        "train.batch_size": task.batch,
        "train.precision": task.precision,
    }
    if task.model == LUNG_MODEL:
        return make_settings(recipes.finetune(), sizes, {"model.adapter_rank": ADAPTER_RANK})
    return make_settings(recipes.paper1(task.model, source), sizes)


def _spec(task: Task) -> ModelSpec:
    classes = tuple(map(str, range(CLASSES)))
    return ModelSpec(task.model, "default", SingleLabel(classes), Preprocessing(task.size))


def drawn_variables(model: nn.Module, size: int) -> Variables:
    """Drawn by NumPy, which saves compiling an initialiser for each layer."""
    rng = np.random.default_rng(0)
    drawn = {
        name: rng.standard_normal(shape, np.float32) * np.float32(np.prod(shape[:-1]) ** -0.5)
        if name.endswith("kernel")
        else np.full(shape, name.endswith(("scale", "var", "spread", "lambda1")), np.float32)
        for name, shape in variable_shapes(model, size).items()
    }
    return unflatten_dict(drawn, sep="/")


def _variables(task: Task) -> Variables:
    return drawn_variables(cxr_jax.create_model(task.model, CLASSES), task.size)


def epoch(task: Task) -> Work:
    """Training, validation and a whole checkpoint."""
    settings = _settings(task, f"{task.files}/manifest.csv")
    data, split, record = begin(settings)
    recipe, variables = recipe_of(settings, record.model), _variables(task)
    trainer = Fit(data, split, record.model, recipe, variables).trainer()
    state = replicate(trainer.steps.initial_state(variables))
    run = RunFolder(f"{task.files}/run-{os.getpid()}")
    run.write_record(record)

    def work() -> int:
        nonlocal state
        with contextlib.closing(Recorder(run, settings.train, None)) as recorder:
            state = trainer.finish_epoch(state, lambda *_: None)
            validation = trainer.validate(state)
            recorder.add_epoch(validation)
            best = {"variables": to_host(state.variables), "validation_logits": validation.logits}
            recorder.keep(best, Calibration())
            recorder.save(state)
        return len(trainer.rows)

    return work


def steps_for(settings: Settings, spec: ModelSpec) -> Steps:
    stage = recipe_of(settings, spec).main
    return Steps.of(spec, stage, make_schedule(stage.schedule, 1000))


def step(task: Task) -> Work:
    steps = steps_for(_settings(task), _spec(task))
    variables = _variables(task)
    if steps.stage.adapter_rank:
        variables = with_adapters(variables, steps.stage.adapter_rank, 0)
    state = replicate(steps.initial_state(variables))
    count = 1 if jax.default_backend() == "cpu" else STEPS_IN_A_GPU_CALL
    rows = np.arange(task.batch, dtype=np.int32)
    one = Batch(random_images(task), rows % CLASSES, np.ones(task.batch, np.float32), rows)
    batches = jax.tree.map(lambda leaf: np.broadcast_to(leaf, (1, count, *leaf.shape)), one)

    def work() -> int:
        nonlocal state
        state = jax.block_until_ready(steps.train(state, batches, np.int32(count), np.int32(0)))
        return count * task.batch

    return work


def infer(task: Task) -> Work:
    predictor = Predictor(_spec(task), _variables(task), dtype=task.precision)
    views = random_images(task)
    return lambda: len(list(predictor.outputs(views)))


def files(task: Task) -> Work:
    """All that `quick` does: decoding, finding the lungs, the backbone and the head."""
    task = dataclasses.replace(task, model=LUNG_MODEL)
    spec = dataclasses.replace(_spec(task), preprocessing=Preprocessing(task.size, focus="lungs"))
    predictor = Predictor(spec, _variables(task), dtype=task.precision)
    predictor.anyway = True
    return lambda: len(predictor.predict(listed_files(task)))


def decode(task: Task) -> Work:
    paths = listed_files(task)
    preprocessing = Preprocessing(task.size)

    def view(path: str) -> np.ndarray:
        return preprocessing.view(grey_pixels(path)).pixels

    return lambda: len(np.stack(list(ordered_map(view, paths))))


if __name__ == "__main__":
    cxr_jax.tune_process()
    serve({"epoch": epoch, "step": step, "infer": infer, "files": files, "decode": decode})
