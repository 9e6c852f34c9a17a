"""Reading a model's named activations, and Grad-CAM on them. Nothing here knows an architecture."""

from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from cxr_jax.errors import UserError
from cxr_jax.models.layers import Activation, Curve

Arrays = dict[str, jax.Array]
_MAPS = {"features": "gradcam", "attention": "attention_gradcam"}
_SHORTEST_CHORD = 1e-3


def apply_with_activations(
    model: nn.Module,
    variables: Any,
    images: jax.Array,
    nudges: Mapping[str, jax.Array] | None = None,
) -> tuple[jax.Array, Arrays]:
    """Logits and every named activation, with `nudges` added to those that it names."""
    seen: Arrays = {}

    def record(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        value = call(*args, **kwargs)
        if isinstance(context.module, Activation) and context.method_name == "__call__":
            label = context.module.label
            seen[label] = value = value + nudges[label] if nudges and label in nudges else value
        return value

    with nn.intercept_methods(record):
        logits = model.apply(variables, images, train=False)
    return jnp.asarray(logits), seen


def require(activations: Mapping[str, Any], label: str) -> Any:
    if label not in activations:
        raise UserError(
            f"This model names no {label!r} activation. Wrap one in cxr_jax.Activation({label!r})."
        )
    return activations[label]


def _along_chords(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
    """Keeps each `Curve`'s value, and gives it its mean slope between zero and its input.

    Past a sine's crest, the local slope would turn the strongest evidence against its own class.
    """
    if not (isinstance(context.module, Curve) and context.method_name == "__call__"):
        return call(*args, **kwargs)
    (x,) = args
    fixed = jax.lax.stop_gradient(x)
    run = jnp.where(jnp.abs(fixed) < _SHORTEST_CHORD, _SHORTEST_CHORD, fixed)
    slope = (call(run) - call(jnp.zeros_like(run))) / run
    return call(fixed) + slope * (x - fixed)


def _smoothed(maps: jax.Array) -> jax.Array:
    """Blurs (N, h, w, classes) by one place. The strongest places often only ring a lesion."""
    padded = jnp.pad(maps, ((0, 0), (1, 1), (1, 1), (0, 0)))
    rows = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
    return (rows[:, :, :-2] + 2 * rows[:, :, 1:-1] + rows[:, :, 2:]) / 16


def maps_by_place(model: nn.Module) -> bool:
    """Whether a place counts by its own gradient, which gives its share of the logit."""
    return getattr(getattr(model, "head", None), "maps_by_place", False)


def _gradcam(
    model: nn.Module, variables: Any, images: jax.Array, zeros: Arrays
) -> tuple[jax.Array, Arrays]:
    """Selvaraju et al.'s, on the logit: a probability's gradient vanishes when it nears 1."""

    def forward(nudges: Arrays) -> tuple[jax.Array, Arrays]:
        with nn.intercept_methods(_along_chords):
            return apply_with_activations(model, variables, images, nudges)

    logits, pull_back, seen = jax.vjp(forward, zeros, has_aux=True)
    seen["features"] -= seen.get("features_baseline", 0)

    def maps_of(one_class: jax.Array) -> Arrays:
        (gradients,) = pull_back(jnp.broadcast_to(one_class, logits.shape))
        if maps_by_place(model):
            return {"gradcam": nn.relu((gradients["features"] * seen["features"]).sum(-1))}
        maps = {
            _MAPS[label]: nn.relu((gradient.mean((1, 2), keepdims=True) * seen[label]).sum(-1))
            for label, gradient in gradients.items()
        }
        if "attention" in seen:
            maps["attention"] = seen["attention"][..., 0]
        return maps

    # Only the head lies between those activations and the logits, so a further class costs little.
    by_class = jax.lax.map(maps_of, jnp.eye(logits.shape[-1], dtype=logits.dtype))
    maps = {name: jnp.moveaxis(own, 0, -1) for name, own in by_class.items()}
    if maps_by_place(model):
        maps["gradcam"] = _smoothed(maps["gradcam"])
    return logits, maps


def heat_maps(model: nn.Module, variables: Any, images: jax.Array) -> tuple[jax.Array, Arrays]:
    """Logits, and coarse maps (N, h, w, classes).

    For a model that scores each place for each class, those scores are the maps.
    """
    shapes = jax.eval_shape(lambda: apply_with_activations(model, variables, images)[1])
    if "evidence" in shapes:
        logits, seen = apply_with_activations(model, variables, images)
        return logits, {"gradcam": _smoothed(nn.relu(seen["evidence"]))}
    require(shapes, "features")
    zeros = {label: jnp.zeros_like(shapes[label]) for label in _MAPS if label in shapes}
    return _gradcam(model, variables, images, zeros)
