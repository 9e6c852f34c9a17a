"""Several hosts training one model. The first one owns the run folder."""

import hashlib
import os
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from cxr_jax.errors import UserError
from cxr_jax.training.batching import Layout


def join(coordinator: str, count: int | None = None, index: int | None = None) -> None:
    """Call before any other use of JAX. Slurm's variables stand in for `count` and `index`."""
    host, _, port = coordinator.rpartition(":")
    if not host or not port.isdigit():
        raise UserError(f"The coordinator must be HOST:PORT, not {coordinator!r}.")
    if (count is None or index is None) and "SLURM_PROCID" not in os.environ:
        raise UserError("Outside Slurm, --coordinator needs --num-processes and --process-id.")
    jax.config.update("jax_enable_preemption_service", False)  # it would take over SIGTERM
    # Without a bind address, the coordinator would listen on every interface.
    jax.distributed.initialize(
        coordinator,
        count,
        index,
        coordinator_bind_address=coordinator,
        heartbeat_timeout_seconds=30,
    )


def leave() -> None:
    """Lets the other hosts exit while the first one scores the test part."""
    if jax.process_count() > 1:
        jax.distributed.shutdown()


def layout() -> Layout:
    return Layout(jax.local_device_count(), jax.process_count(), jax.process_index())


def is_first() -> bool:
    return jax.process_index() == 0


def from_first(tree: Any) -> Any:
    """The first host's values of a tree that has the same shapes on every host."""
    return multihost_utils.broadcast_one_to_all(tree) if jax.process_count() > 1 else tree


def on_any(flag: bool) -> bool:
    return (
        bool(multihost_utils.process_allgather(np.array(flag)).any())
        if jax.process_count() > 1
        else flag
    )


def check_same(description: str) -> None:
    own = np.frombuffer(hashlib.sha256(description.encode()).digest(), np.uint8)
    if on_any(bool((from_first(own) != own).any())):
        raise UserError(
            "The hosts see different data or configs. Give each the same command and images."
        )
