"""How large a model is, and roughly how long its runs will take on this machine."""

import functools
import math
import time
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from cxr_jax import ops
from cxr_jax.data.examples import Example, class_counts
from cxr_jax.data.loading import prepared_file
from cxr_jax.data.sources import list_source
from cxr_jax.errors import Unavailable
from cxr_jax.models.registry import create_model
from cxr_jax.models.spec import preprocessing_for
from cxr_jax.papers.study import Study
from cxr_jax.settings import Settings


class Size(NamedTuple):
    trainable: int
    flops: float  # of one image's forward pass, by direct convolution


@functools.cache
def _size(name: str, head: str, classes: int, side: int) -> Size:
    model, image = create_model(name, classes, head=head), jnp.zeros((1, side, side, 3))
    with ops.plain_ops():
        variables = jax.eval_shape(
            functools.partial(model.init, train=False), jax.random.key(0), image
        )
        lowered = jax.jit(functools.partial(model.apply, train=False)).lower(variables, image)
    params = variables["params"]
    if getattr(model, "freeze_backbone", False):
        params = params["head"]
    costs: Any = lowered.cost_analysis() or lowered.compile().cost_analysis()
    return Size(sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(params)), costs["flops"])


def model_size(config: Settings, classes: int) -> Size:
    return _size(
        config.model.name,
        config.model.head,
        classes,
        preprocessing_for(config.model, config.data).size,
    )


def _product_rate() -> float:
    matrix, square = jnp.ones((2048, 2048)), jax.jit(lambda m: m @ m)
    square(matrix).block_until_ready()
    start = time.perf_counter()
    square(matrix).block_until_ready()
    return 2 * 2048**3 / (time.perf_counter() - start)


def _examples(config: Settings) -> list[Example]:
    try:
        if file := prepared_file(config.data.source):
            return file.open().examples
        return list_source(config.data.source, config.data).examples
    except Unavailable:  # its rows will say so
        return []


def estimate(study: Study) -> str:
    runs, passes, flops = 0, 0.0, 0.0
    for name in study.selected:
        config = study.config(name)
        waiting = sum(
            not (study.folder(name, index) / "metrics.json").exists() for index in study.indices
        )
        if waiting and (examples := _examples(config)):
            training_share = (1 - config.split.test) * (1 - config.split.validation)
            images = waiting * config.train.epochs * len(examples) * training_share
            runs, passes = runs + waiting, passes + images
            flops += 3 * images * model_size(config, len(class_counts(examples))).flops
    hours = flops / _product_rate() / 3600
    duration = f"{hours:.1f} hours" if hours >= 1 else f"{math.ceil(60 * hours)} minutes"
    return (
        f"Estimated cost: {runs} runs to train, {passes:,.0f} training images, {flops / 1e12:,.1f} TFLOP. "
        f"That is roughly {duration} at this machine's matrix rate, plus compilation."
    )
