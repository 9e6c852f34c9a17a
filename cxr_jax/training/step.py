"""The training and validation steps, pmapped over every device."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from cxr_jax.inference.batches import full_precision
from cxr_jax.models.network import Variables
from cxr_jax.models.spec import ModelSpec
from cxr_jax.preprocess.augment import augment
from cxr_jax.training.adapters import merged, running_adapters, without_adapters
from cxr_jax.training.optimisers import make_optimiser
from cxr_jax.training.stages import Stage
from cxr_jax.training.whole_batch import as_one_batch

AXIS = "devices"


class State(NamedTuple):
    step: Any
    variables: Variables
    optimiser: optax.OptState
    totals: Any  # the epoch's summed loss and its correct predictions, kept on the device


class Batch(NamedTuple):
    inputs: Any  # uint8 views (..., H, W), or their features
    targets: Any
    weights: Any  # each example's weight in the loss; 0 for padding
    numbers: Any  # what keys each example's random draws; negative for padding


@dataclasses.dataclass(frozen=True)
class Steps:
    """Steps compute in the stage's precision. Weights and optimiser state stay float32.

    With `shares`, several heads learn side by side, each from that share of the rows. The state
    then has a first axis of heads, and a batch's weights a last one.
    """

    spec: ModelSpec
    model: nn.Module
    stage: Stage
    optimiser: optax.GradientTransformation
    shares: tuple[float, ...] = ()

    @classmethod
    def of(
        cls, spec: ModelSpec, stage: Stage, rates: optax.Schedule, shares: tuple[float, ...] = ()
    ) -> Self:
        optimiser = make_optimiser(stage.schedule, rates, stage.keeps_backbone)
        return cls(spec, spec.build(freeze_backbone=stage.head_only), stage, optimiser, shares)

    def initial_state(self, variables: Variables) -> State:
        # Every optimiser here starts from zeros, which need no compilation.
        shapes = jax.eval_shape(self.optimiser.init, variables["params"])
        zeros = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        return State(np.zeros((), np.int32), variables, zeros, np.zeros(2, np.float32))

    def _model_input(self, batch: Batch, key: jax.Array) -> jax.Array:
        if self.stage.on_features:
            return batch.inputs
        chex.assert_type(batch.inputs, jnp.uint8)
        chex.assert_shape(batch.inputs, (len(batch.numbers), None, None))
        keys = jax.vmap(functools.partial(jax.random.fold_in, key))(batch.numbers)
        change = functools.partial(augment, keys=keys, settings=self.stage.augment)
        images = self.spec.preprocessing.model_input(batch.inputs, change)
        return images.astype(self.stage.schedule.precision)

    def _apply(self, variables: Variables, inputs: jax.Array, **options: Any) -> Any:
        method = "classify" if self.stage.on_features else None
        return self.model.apply(variables, inputs, method=method, **options)

    def _step(self, state: State, batch: Batch, seed: jax.Array) -> State:
        chex.assert_equal_shape_prefix([batch.targets, batch.weights, batch.numbers], 1)
        task, schedule = self.spec.task, self.stage.schedule
        step_key = jax.random.fold_in(jax.random.key(seed), state.step)
        augment_key, dropout_key = jax.random.split(step_key)
        inputs = self._model_input(batch, augment_key)
        real = batch.numbers >= 0
        count = jax.lax.psum(real.sum(), AXIS)

        def losses_of(logits: jax.Array) -> jax.Array:
            return task.training_losses(logits, batch.targets, schedule.label_smoothing)

        def loss(params: Any) -> tuple[jax.Array, tuple[jax.Array, Any]]:
            params = jax.tree.map(lambda leaf: leaf.astype(schedule.precision), params)
            if self.stage.adapter_rank:
                params["backbone"] = jax.lax.stop_gradient(params["backbone"])
            with as_one_batch(batch.numbers, AXIS), running_adapters(params):
                logits, updated = self._apply(
                    {**state.variables, "params": without_adapters(params)},
                    inputs,
                    train=True,
                    rngs={"dropout": dropout_key},
                    mutable=["batch_stats"],
                )
            logits = logits.astype(jnp.float32)
            if logits.ndim == 3:  # (N, readings, classes), from a head whose readings learn apart
                losses = jax.vmap(losses_of, 1)(logits).mean(0)
                logits = logits.mean(1)
            else:
                losses = losses_of(logits)
            total = jnp.where(real, losses * batch.weights, 0).sum()
            correct = (real & task.hits(task.decide(logits), batch.targets)).sum()
            return total / count, (jnp.array([total, correct]), updated)

        params = state.variables["params"]
        gradients, (totals, updated) = jax.grad(loss, has_aux=True)(params)
        if jax.lax.axis_size(AXIS) > 1:
            gradients, totals = jax.lax.psum((gradients, totals), AXIS)
        updates, optimiser = self.optimiser.update(gradients, state.optimiser, params)
        variables = {**state.variables, **updated, "params": optax.apply_updates(params, updates)}
        return State(state.step + 1, variables, optimiser, state.totals + totals)

    def _step_of_heads(self, state: State, batch: Batch, seed: jax.Array) -> State:
        def step(state: State, weights: jax.Array, share: jax.Array) -> State:
            after = self._step(state, batch._replace(weights=weights / share), seed)
            # Alone, a head with this share of the rows would take this share of the steps.
            before = state.variables["params"]
            params = optax.incremental_update(after.variables["params"], before, share)
            return after._replace(variables={**after.variables, "params": params})

        axes = State(None, 0, 0, 0)  # type: ignore[arg-type]
        return jax.vmap(step, (axes, -1, 0), axes)(state, batch.weights, jnp.array(self.shares))

    @functools.cached_property
    def train(self) -> Callable[[State, Batch, Any, Any], State]:
        """(state, batches (devices, steps, rows, ...), how many of the steps to take, seed)."""
        step = self._step_of_heads if self.shares else self._step

        def several(state: State, batches: Batch, steps: jax.Array, seed: jax.Array) -> State:
            def one(index: Any, state: State) -> State:
                batch = jax.tree.map(lambda leaf: leaf[index], batches)
                return step(state, batch, seed)

            if len(batches.numbers) == 1:
                return one(0, state)
            return jax.lax.fori_loop(0, steps, one, state)

        return jax.pmap(
            several, AXIS, in_axes=(None, 0, None, None), out_axes=None, donate_argnums=0
        )

    @functools.cached_property
    def logits(self) -> Callable[[Variables, Any], jax.Array]:
        """(variables, inputs (devices, rows, ...)) to the logits of every host's rows.

        They are in float32 whatever the stage's precision, as they calibrate float32 predictions.
        """

        def logits(variables: Variables, inputs: jax.Array) -> jax.Array:
            if not self.stage.on_features:
                inputs = self.spec.preprocessing.model_input(inputs)

            def apply(variables: Variables) -> jax.Array:
                variables = {**variables, "params": merged(variables["params"])}
                return self._apply(variables, inputs, train=False)

            with full_precision():
                own = jax.vmap(apply, out_axes=1)(variables) if self.shares else apply(variables)
            return jax.lax.all_gather(own, AXIS, tiled=True)

        return jax.pmap(logits, AXIS, in_axes=(None, 0), out_axes=None)


def replicate(tree: Any) -> Any:
    """Places a tree as the steps return it, so that their first call compiles what later ones use."""
    place = jax.pmap(lambda tree, _: tree, AXIS, in_axes=(None, 0), out_axes=None)
    return place(tree, np.zeros(jax.local_device_count()))


def to_host(tree: Any) -> Any:
    """A copy. On the CPU a view would change when the next step reuses the buffer."""
    return jax.tree.map(np.array, tree)
