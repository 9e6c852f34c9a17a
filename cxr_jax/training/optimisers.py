"""Learning-rate schedules and optimisers."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from cxr_jax.settings import TrainSettings


def make_schedule(settings: TrainSettings, steps_per_epoch: int) -> optax.Schedule:
    rate = settings.learning_rate
    if settings.schedule == "step":
        # The first drop comes one epoch early, as in the paper's author's code.
        return lambda step: (
            rate * settings.decay_rate ** ((step // steps_per_epoch + 1) // settings.decay_epochs)
        )
    if settings.schedule == "cosine":
        steps = settings.epochs * steps_per_epoch
        return optax.warmup_cosine_decay_schedule(
            rate / 25, rate, int(settings.warmup * steps), steps
        )
    return lambda step: jnp.asarray(rate)


def make_optimiser(
    settings: TrainSettings, schedule: optax.Schedule, frozen_backbone: bool
) -> optax.GradientTransformation:
    """Only kernels decay: through the gradient for SGD, and apart from it for Adam (AdamW)."""

    def kernels(params: Any) -> Any:
        return jax.tree.map(lambda leaf: jnp.ndim(leaf) > 1, params)

    decay = (
        optax.add_decayed_weights(settings.weight_decay, kernels)
        if settings.weight_decay
        else optax.identity()
    )
    steps = (
        (decay, optax.trace(settings.momentum))
        if settings.optimizer == "sgd"
        else (optax.scale_by_adam(eps=1e-7), decay)
    )
    optimiser = optax.chain(*steps, optax.scale_by_learning_rate(schedule))
    if frozen_backbone:
        return optax.partition(
            {"learns": optimiser, "stays": optax.set_to_zero()},
            lambda params: {name: "stays" if name == "backbone" else "learns" for name in params},
        )
    return optimiser
