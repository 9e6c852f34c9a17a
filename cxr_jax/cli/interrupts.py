"""Ctrl-C, which libraries swallow while they are being imported or are collecting garbage."""

import os
import signal
import sys
import threading
from typing import Any

INTERRUPTED = 130
_GRACE_SECONDS = 2  # for the command to tidy up and end by itself

pressed = threading.Event()


def _end_now() -> None:
    """Safe at any moment, as no file of ours takes its name before it is whole."""
    print("Interrupted.", file=sys.stderr, flush=True)
    os._exit(INTERRUPTED)


def _interrupt(*_: Any) -> None:
    pressed.set()
    timer = threading.Timer(_GRACE_SECONDS, _end_now)
    timer.daemon = True
    timer.start()
    raise KeyboardInterrupt


def make_ctrl_c_stick() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
