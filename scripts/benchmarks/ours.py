"""cxr-jax as a contender, through the same code that its commands use."""

import contextlib
import os
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
from flax.traverse_util import unflatten_dict
from ml_collections import ConfigDict

import cxr_jax
from cxr_jax import ops, recipes
from cxr_jax.data.decode.images import load_images
from cxr_jax.data.loading import open_source
from cxr_jax.data.splits import make_split
from cxr_jax.models.network import Normalisation
from cxr_jax.pretrained.porter import variable_shapes
from cxr_jax.runs.checkpoints import Checkpoint, Progress
from cxr_jax.runs.folder import RunFolder
from cxr_jax.training.loop import Trainer, compute_dtype
from cxr_jax.training.optimisers import make_optimiser, make_schedule
from cxr_jax.training.recorder import Recorder
from cxr_jax.training.step import Batch, Steps, replicate
from scripts.benchmarks.worker import CLASSES, STEPS_IN_A_GPU_CALL, Task, Work, random_images, serve


def _config(task: Task) -> ConfigDict:
    return cxr_jax.make_config(
        recipes.paper1(task.model, ""), {"train.batch_size": task.batch, "train.epochs": 1}
    )


def drawn_variables(model: nn.Module, size: int) -> dict:
    """Drawn by NumPy, which saves compiling an initialiser for each layer."""
    rng = np.random.default_rng(0)
    drawn = {
        name: rng.standard_normal(shape, np.float32) * np.float32(np.prod(shape[:-1]) ** -0.5)
        if name.endswith("kernel")
        else np.full(shape, name.endswith(("scale", "var", "spread")), np.float32)
        for name, shape in variable_shapes(model, size).items()
    }
    return unflatten_dict(drawn, sep="/")


def _variables(task: Task) -> dict:
    return drawn_variables(cxr_jax.create_model(task.model, CLASSES), task.size)


def epoch(task: Task) -> Work:
    config, data = _config(task), open_source(f"{task.folder}/manifest.csv", task.size)
    split = make_split(data.examples, [], config.split, 0)
    trainer = Trainer(
        config, cxr_jax.create_model(task.model, CLASSES), Normalisation(), data, split
    )
    state = replicate(trainer.steps.initial_state(_variables(task)))
    run, progress = RunFolder(f"{task.folder}/run-{os.getpid()}"), Progress()
    run.path.mkdir()

    def work() -> int:
        nonlocal state
        state = trainer.fit(state, Recorder(run, config.train, Checkpoint(progress, {})))
        config.train.epochs += 1
        return len(split.rows("train"))

    return work


def step(task: Task) -> Work:
    config, model = _config(task), cxr_jax.create_model(task.model, CLASSES)
    optimiser = make_optimiser(
        config.train, make_schedule(config.train, 1000), model.freeze_backbone
    )
    steps = Steps(model, optimiser, Normalisation(), config.augment, compute_dtype("auto"))
    state = replicate(steps.initial_state(_variables(task)))
    count = 1 if jax.default_backend() == "cpu" else STEPS_IN_A_GPU_CALL
    rows = np.arange(task.batch, dtype=np.int32)
    one = Batch(random_images(task), rows % CLASSES, np.ones(task.batch, np.float32), rows)
    batches = jax.tree.map(lambda leaf: np.broadcast_to(leaf, (1, count, *leaf.shape)), one)

    def work() -> int:
        nonlocal state
        with ops.plain_ops() if task.variant == "plain" else contextlib.nullcontext():
            state = jax.block_until_ready(steps.train(state, batches, np.int32(count), np.int32(0)))
        return count * task.batch

    return work


def infer(task: Task) -> Work:
    spec = {
        "name": task.model,
        "head": "default",
        "classes": list("abc"),
        "image_size": task.size,
        **Normalisation()._asdict(),
    }
    classifier = cxr_jax.Classifier(spec, _variables(task), dtype=compute_dtype("auto"))
    images = random_images(task)
    if task.variant != "plain":
        return lambda: len(classifier.predict(list(images)))
    plain = jax.jit(
        lambda variables, x: classifier.model.apply(
            variables, Normalisation().apply(x / 255), train=False
        )
    )

    def work() -> int:
        with ops.plain_ops():
            return len(np.asarray(plain(classifier.variables, images)))

    return work


def decode(task: Task) -> Work:
    paths = Path(task.folder, "large.txt").read_text().splitlines()
    return lambda: len(np.stack(list(load_images(paths, task.size))))  # type: ignore[arg-type]


if __name__ == "__main__":
    cxr_jax.tune_process()
    serve({"epoch": epoch, "step": step, "infer": infer, "decode": decode})
