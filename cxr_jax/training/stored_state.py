"""A training state as the plain tree that a checkpoint holds, and back."""

from typing import Any

import jax
import numpy as np

from cxr_jax.runs.checkpoints import Checkpoint, Tree
from cxr_jax.training.step import State


def _moment_name(path: tuple[Any, ...]) -> str:
    """Such as "mu/head/logits/bias": the Optax field, then the parameter.

    It leaves out how transformations are chained, so another chain finds the same moments.
    """
    fields = [index for index, key in enumerate(path) if isinstance(key, jax.tree_util.GetAttrKey)]
    return jax.tree_util.keystr(path[fields[-1] :], simple=True, separator="/")


def state_to_tree(state: State) -> Tree:
    leaves = jax.tree.leaves_with_path(state.optimiser)
    moments = {_moment_name(path): leaf for path, leaf in leaves}
    return {"variables": state.variables, "optimiser": moments, "totals": state.totals}


def state_from_checkpoint(checkpoint: Checkpoint, like: State) -> State:
    last = checkpoint.trees["last"]
    moments = last["optimiser"]
    optimiser = jax.tree.map_with_path(lambda path, _: moments[_moment_name(path)], like.optimiser)
    step = np.array(checkpoint.progress.step, np.int32)
    return State(step, last["variables"], optimiser, last["totals"])
