"""The training and validation steps, pmapped over every device."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from ml_collections import ConfigDict

from cxr_jax.data.augment import augment
from cxr_jax.models.network import Normalisation
from cxr_jax.training.sharing import as_one_batch

AXIS = "devices"


class State(NamedTuple):
    step: Any
    variables: dict[str, Any]
    optimiser: optax.OptState
    totals: jax.Array  # the epoch's summed loss and its correct predictions, kept on the device


class Batch(NamedTuple):
    images: Any  # uint8 (..., H, W), or their summaries
    labels: Any
    weights: Any  # each example's weight in the loss; 0 for padding
    rows: Any  # each example's row in its set; negative for padding


@dataclasses.dataclass(frozen=True)
class Steps:
    model: nn.Module
    optimiser: optax.GradientTransformation
    normalisation: Normalisation
    augmentation: ConfigDict
    dtype: str = "float32"  # of the computation; weights and optimiser state stay float32
    on_summaries: bool = False  # whether batches have been through the frozen backbone already
    label_smoothing: float = 0.0

    def initial_state(self, variables: dict[str, Any]) -> State:
        # Every optimiser here starts from zeros, which need no compilation.
        shapes = jax.eval_shape(self.optimiser.init, variables["params"])
        zeros = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        return State(np.zeros((), np.int32), variables, zeros, np.zeros(2, np.float32))  # type: ignore[arg-type]

    def _apply(self, variables: dict[str, Any], inputs: jax.Array, **options: Any) -> Any:
        params = jax.tree.map(lambda leaf: leaf.astype(self.dtype), variables["params"])
        variables = {**variables, "params": params}
        if self.on_summaries:
            return self.model.apply(variables, inputs, method="classify", **options)
        images = self.normalisation.apply(inputs).astype(self.dtype)
        return self.model.apply(variables, images, **options)

    def _augmented(self, batch: Batch, key: jax.Array) -> jax.Array:
        chex.assert_type(batch.images, jnp.uint8)
        chex.assert_shape(batch.images, (len(batch.rows), None, None))
        keys = jax.vmap(functools.partial(jax.random.fold_in, key))(batch.rows)
        return augment(batch.images / 255, keys, self.augmentation)

    def _step(self, state: State, batch: Batch, seed: jax.Array) -> State:
        chex.assert_equal_shape([batch.labels, batch.weights, batch.rows])
        augment_key, dropout_key = jax.random.split(
            jax.random.fold_in(jax.random.key(seed), state.step)
        )
        inputs = batch.images if self.on_summaries else self._augmented(batch, augment_key)
        real = batch.rows >= 0
        count = jax.lax.psum(real.sum(), AXIS)

        def loss(params: Any) -> tuple[jax.Array, tuple[jax.Array, Any]]:
            with as_one_batch(batch.rows, AXIS):
                logits, updated = self._apply(
                    {**state.variables, "params": params},
                    inputs,
                    train=True,
                    rngs={"dropout": dropout_key},
                    mutable=["batch_stats"],
                )
            targets = optax.smooth_labels(
                jax.nn.one_hot(batch.labels, logits.shape[-1]), self.label_smoothing
            )
            losses = optax.softmax_cross_entropy(logits.astype(jnp.float32), targets)
            total = jnp.where(real, losses * batch.weights, 0).sum()
            correct = (real & (logits.argmax(-1) == batch.labels)).sum()
            return total / count, (jnp.array([total, correct]), updated)

        params = state.variables["params"]
        gradients, (totals, updated) = jax.grad(loss, has_aux=True)(params)
        if jax.lax.axis_size(AXIS) > 1:
            gradients, totals = jax.lax.psum((gradients, totals), AXIS)
        updates, optimiser = self.optimiser.update(gradients, state.optimiser, params)
        variables = {**state.variables, **updated, "params": optax.apply_updates(params, updates)}
        return State(state.step + 1, variables, optimiser, state.totals + totals)

    @functools.cached_property
    def train(self) -> Callable[[State, Batch, Any, Any], State]:
        """(state, batches (devices, steps, rows, ...), how many of the steps to take, seed)."""

        def several(state: State, batches: Batch, steps: jax.Array, seed: jax.Array) -> State:
            def one(index: Any, state: State) -> State:
                return self._step(state, jax.tree.map(lambda leaf: leaf[index], batches), seed)

            return (
                one(0, state) if len(batches.rows) == 1 else jax.lax.fori_loop(0, steps, one, state)
            )

        return jax.pmap(
            several, AXIS, in_axes=(None, 0, None, None), out_axes=None, donate_argnums=0
        )

    @functools.cached_property
    def logits(self) -> Callable[[dict[str, Any], Any], jax.Array]:
        """(variables, images (devices, rows, H, W)) to the logits of every host's rows."""

        def logits(variables: dict[str, Any], images: jax.Array) -> jax.Array:
            inputs = images if self.on_summaries else images / 255
            own = self._apply(variables, inputs, train=False).astype(jnp.float32)
            return jax.lax.all_gather(own, AXIS, tiled=True)

        return jax.pmap(logits, AXIS, in_axes=(None, 0), out_axes=None)


def replicate(tree: Any) -> Any:
    """Places a tree as the steps return it, so that their first call compiles what later ones use."""
    return jax.pmap(lambda tree, _: tree, AXIS, in_axes=(None, 0), out_axes=None)(
        tree, np.zeros(jax.local_device_count())
    )


def to_host(tree: Any) -> Any:
    """A copy. On the CPU a view would change when the next step reuses the buffer."""
    return jax.tree.map(np.array, tree)
