"""Several hosts training one model. The first one owns the run folder."""

import contextlib
import itertools
import json
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import jax
import numpy as np
from jax.experimental import multihost_utils

from cxr_jax.errors import Interrupted, UserError, bullet_list
from cxr_jax.training.batching import Layout

_FAILURES = "cxr-jax/failures"
_POLL_SECONDS = 0.2
_LINGER_SECONDS = 3  # for the others to hear of a failure before the coordinator goes
# Hosts decode at their own pace. One that dies is noticed by its heartbeat, not by this.
_PATIENCE_MS = 7 * 24 * 3600 * 1000

_exchanges = itertools.count()  # every host makes the same ones, in the same order
_has_left = threading.Event()


def _client() -> Any:
    """The coordinator's key-value store, or None for a lone host. JAX has no public name for it."""
    from jax._src.distributed import global_state

    return global_state.client


def leave() -> None:
    """Lets the other hosts exit while the first one scores the test part."""
    if _client():
        wait_for_all()
        _has_left.set()
        jax.distributed.shutdown()


def are_together() -> bool:
    """Whether there are other hosts, and they have not left yet."""
    return bool(_client()) and not _has_left.is_set()


def layout() -> Layout:
    return Layout(jax.local_device_count(), jax.process_count(), jax.process_index())


def is_first() -> bool:
    return jax.process_index() == 0


def wait_for_all() -> None:
    """Call before a collective that hosts may reach far apart, as those wait only briefly."""
    if _client():
        _client().wait_at_barrier(f"cxr-jax/{next(_exchanges)}", _PATIENCE_MS)


def from_first(tree: Any) -> Any:
    """The first host's values of a tree that has the same shapes on every host."""
    return multihost_utils.broadcast_one_to_all(tree) if jax.process_count() > 1 else tree


def json_from_first(value: Any) -> Any:
    """The first host's value, which may be anything that JSON holds."""
    if not _client():
        return value
    key = f"cxr-jax/{next(_exchanges)}"
    if is_first():
        _client().key_value_set(key, json.dumps(value))
    return json.loads(_client().blocking_key_value_get(key, _PATIENCE_MS))


def from_each(array: np.ndarray) -> np.ndarray:
    """Every host's array of this shape, along a new first axis."""
    if jax.process_count() == 1:
        return array[None]
    return multihost_utils.process_allgather(array)


def on_any(flag: bool) -> bool:
    return bool(from_each(np.array(flag)).any())


def check_same(values: Mapping[str, Any]) -> None:
    """No host goes on until all have shown the first one's values."""
    firsts = json_from_first(values)
    differences = [
        f"{name}: {value!r} here, {firsts.get(name)!r} on host 0"
        for name, value in values.items()
        if firsts.get(name) != value
    ]
    if differences:
        raise UserError(
            f"The hosts differ:{bullet_list(differences)}\nGive each the same command and images."
        )
    wait_for_all()


def _end(message: str, host: int) -> NoReturn:
    """An ordinary exit would wait for the other hosts, and the main thread may be in a collective."""
    print(f"error: {message}", file=sys.stderr, flush=True)
    if host == 0:
        time.sleep(_LINGER_SECONDS)
    os._exit(1)


def _watch(client: Any, host: int, done: threading.Event) -> None:
    while not (done.wait(_POLL_SECONDS) or _has_left.is_set()):
        with contextlib.suppress(jax.errors.JaxRuntimeError):  # the hosts have just parted
            if failures := client.key_value_dir_get(_FAILURES):
                _end(failures[0][1], host)


def _describe(error: BaseException) -> str:
    if isinstance(error, UserError | OSError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    return "".join(traceback.format_exception(error))


@contextlib.contextmanager
def failing_together() -> Iterator[None]:
    """An error in this block on any host ends every host's process, with that error's message."""
    client = _client()
    if not client:
        yield
        return
    host, done = jax.process_index(), threading.Event()
    watcher = threading.Thread(target=_watch, args=(client, host, done), daemon=True)
    watcher.start()
    try:
        yield
    except Interrupted:  # all hosts have agreed on it
        raise
    except BaseException as error:
        if _has_left.is_set():
            raise
        client.key_value_set(f"{_FAILURES}/{host}", f"Host {host}: {_describe(error)}")
        watcher.join()
    finally:
        done.set()
