"""Stopping on request, at a moment when the state can be saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Turns the first SIGTERM or Ctrl-C into a flag. A second acts at once."""
    requested = threading.Event()
    previous: dict[int, Any] = {}

    def request(number: int, _: Any) -> None:
        requested.set()
        signal.signal(number, previous[number])

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            previous[number] = signal.signal(number, request)
    try:
        yield requested
    finally:
        for kind, handler in previous.items():
            signal.signal(kind, handler)
