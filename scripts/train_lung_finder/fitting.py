"""The lung finder's loss and training loop."""

import dataclasses
import functools
import itertools
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from cxr_jax.preprocess.frontal import Kind
from cxr_jax.preprocess.lung_input import SIDE, network_input
from cxr_jax.preprocess.lung_net import LungNet
from cxr_jax.preprocess.lungs import keep_two_lungs, shrink
from scripts.train_lung_finder.batches import OUTLINED, Batch, Collection, draw_batch
from scripts.train_lung_finder.pictures import STORED_SIDE, Picture

Tree = dict[str, Any]

_NETWORK = LungNet(len(Kind))
_PEAK_RATE = 5e-3
_KIND_WEIGHT = 0.3
_SELF_LABEL_AT = 0.5  # of the steps
_REPORT_EVERY = 250


class _State(NamedTuple):
    params: Tree
    batch_stats: Tree
    optimiser: optax.OptState

    def variables(self) -> Tree:
        return {"params": self.params, "batch_stats": self.batch_stats}


def fit(collection: Collection, steps: int, seed: int) -> Iterator[Tree]:
    """Trains from scratch, and yields the network's variables now and then, and at the end.

    Halfway, the network outlines the films that have no mask, and goes on to learn those outlines
    under augmentation. That is how it meets children, as the masks are of adults.
    """
    schedule = optax.warmup_cosine_decay_schedule(0, _PEAK_RATE, steps // 20, steps)
    optimiser = optax.chain(optax.clip_by_global_norm(1), optax.adamw(schedule, weight_decay=0.05))
    initialise = jax.jit(functools.partial(_NETWORK.init, train=False))
    variables = initialise(jax.random.key(seed), np.zeros((1, SIDE, SIDE, 2), np.float32))
    params = variables["params"]
    state = _State(params, variables["batch_stats"], optimiser.init(params))
    train_step = jax.jit(functools.partial(_train_step, optimiser))

    losses = []
    for step in range(steps):
        if step == int(_SELF_LABEL_AT * steps):
            films = list(itertools.chain.from_iterable(collection.unmasked))
            labelled = _self_label(state.variables(), films)
            collection = dataclasses.replace(collection, self_labelled=labelled)
        batch = draw_batch(collection, np.random.default_rng([seed, step]))
        state, loss = train_step(state, batch)
        losses.append(np.asarray(loss))
        if (step + 1) % _REPORT_EVERY == 0 or step + 1 == steps:
            lung_loss, kind_loss = np.mean(losses[-_REPORT_EVERY:], axis=0)
            print(f"step {step + 1}: lungs {lung_loss:.4f}, kinds {kind_loss:.4f}", file=sys.stderr)
            yield state.variables()


def _lung_loss(logits: jax.Array, masks: jax.Array) -> jax.Array:
    """Cross-entropy plus Dice, which gives small lungs in wide margins their full weight."""
    targets = masks / 255
    probabilities = jax.nn.sigmoid(logits)
    overlap = jnp.sum(probabilities * targets, axis=(1, 2))
    total = jnp.sum(probabilities + targets, axis=(1, 2))
    dice = 2 * overlap / (total + 1)
    return optax.sigmoid_binary_cross_entropy(logits, targets).mean() + 1 - dice.mean()


def _train_step(
    optimiser: optax.GradientTransformation, state: _State, batch: Batch
) -> tuple[_State, jax.Array]:
    """One update. Also returns the loss of the lungs and that of the kinds."""

    def objective(params: Tree) -> tuple[jax.Array, tuple[jax.Array, Tree]]:
        variables = {"params": params, "batch_stats": state.batch_stats}
        (lung_logits, kind_logits), updated = _NETWORK.apply(
            variables, batch.inputs, train=True, outlined=OUTLINED, mutable=["batch_stats"]
        )
        lung_loss = _lung_loss(lung_logits, jnp.asarray(batch.lungs))
        kind_loss = optax.softmax_cross_entropy_with_integer_labels(kind_logits, batch.kinds).mean()
        total = lung_loss + _KIND_WEIGHT * kind_loss
        return total, (jnp.stack([lung_loss, kind_loss]), updated["batch_stats"])

    gradients, (losses, batch_stats) = jax.grad(objective, has_aux=True)(state.params)
    updates, optimiser_state = optimiser.update(gradients, state.optimiser, state.params)
    params = optax.apply_updates(state.params, updates)
    return _State(params, batch_stats, optimiser_state), losses


def _self_label(variables: Tree, films: list[Picture]) -> list[Picture]:
    """The films with model-labelled masks: the mean answer for each and for its mirror image."""
    apply = jax.jit(functools.partial(_NETWORK.apply, train=False))
    labelled = []
    for film in films:
        inputs = network_input(shrink(film.pixels, SIDE))
        logits, _ = jax.device_get(apply(variables, np.stack([inputs, inputs[:, ::-1]])))
        outline = logits[0] + logits[1, :, ::-1] > 0
        lungs = keep_two_lungs(outline.astype(np.float32))
        labelled.append(Picture(film.pixels, shrink((lungs * 255).astype(np.uint8), STORED_SIDE)))
    return labelled
