"""How every command speaks: results to stdout, messages to stderr, and errors as an exit status."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Callable

from cxr_jax.cli import interrupts
from cxr_jax.errors import Interrupted, UserError


def print_results_in_utf8() -> None:
    """In any locale, like our files."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")


def _log_to_stderr() -> None:
    logger = logging.getLogger("cxr_jax")
    logger.handlers, logger.propagate = [logging.StreamHandler(sys.stderr)], False
    logger.setLevel(logging.INFO)
    for name in ("absl", "asyncio"):  # Orbax logs through these what it then raises
        logging.getLogger(name).setLevel(logging.CRITICAL)
    # These quote header values, which may be private, or warn of a size that is within our limit.
    warnings.filterwarnings("ignore", module=r"pydicom|PIL")


def exit_status_of(command: Callable[[], int | None]) -> int:
    """Runs a command. An error that the user can mend is printed without a traceback."""
    _log_to_stderr()
    try:
        return command() or 0
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (Exception, KeyboardInterrupt) as error:
        # A library may turn a Ctrl-C into an error of its own.
        if isinstance(error, KeyboardInterrupt) or interrupts.pressed.is_set():
            print(error if isinstance(error, Interrupted) else "Interrupted.", file=sys.stderr)
            return interrupts.INTERRUPTED
        if not isinstance(error, UserError | OSError):
            raise
        print(f"error: {error}", file=sys.stderr)
        return 1
