"""The `cxr-jax` command. Each module adds its arguments, and imports the library only to run."""

import argparse
import io
import logging
import os
import runpy
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from cxr_jax import __version__
from cxr_jax.cli import (
    audit,
    cache,
    compare,
    evaluate,
    explain,
    export,
    interrupts,
    predict,
    prepare,
    reproduce,
    segment,
    train,
)
from cxr_jax.cli.options import split_overrides
from cxr_jax.errors import Interrupted, UserError

_COMMANDS = (
    train,
    prepare,
    evaluate,
    predict,
    explain,
    segment,
    audit,
    compare,
    reproduce,
    export,
    cache,
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cxr-jax",
        description="Classify chest X-rays. For research only; not a medical device.",
    )
    parser.add_argument("--version", action="version", version=f"cxr-jax {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _log_to_stderr() -> None:
    logger = logging.getLogger("cxr_jax")
    logger.handlers, logger.propagate = [logging.StreamHandler(sys.stderr)], False
    logger.setLevel(logging.INFO)
    for name in ("absl", "asyncio"):  # Orbax logs through these what it then raises
        logging.getLogger(name).setLevel(logging.CRITICAL)
    # These quote header values, which may be private, or warn of a size that is within our limit.
    warnings.filterwarnings("ignore", module=r"pydicom|PIL")


def execute(argv: Sequence[str]) -> int:
    """Runs one command and returns its exit status."""
    _log_to_stderr()
    try:
        rest, overrides = split_overrides(argv)
        arguments = _parser().parse_args(rest)
        if overrides and "overrides" not in arguments:
            raise UserError(
                f"This command takes no config keys, such as --config.{next(iter(overrides))}."
            )
        arguments.overrides = overrides
        for plugin in getattr(arguments, "plugin", None) or ():
            runpy.run_path(plugin)
        return arguments.run(arguments) or 0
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


def _report_unraisable(event: "sys.UnraisableHookArgs") -> None:
    """After a failed checkpoint, which we report, each pending write complains of Orbax's closed loop."""
    if str(event.exc_value) != "Event loop is closed" and event.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(event)


def main(argv: Sequence[str] | None = None) -> NoReturn:
    interrupts.make_ctrl_c_stick()
    from cxr_jax.process import tune_process

    sys.unraisablehook = _report_unraisable
    if isinstance(sys.stdout, io.TextIOWrapper):  # results are UTF-8 in any locale, like our files
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        tune_process()
    except OSError as error:
        sys.exit(f"error: Cannot use the cache ({error}). Set CXR_JAX_CACHE to a writable folder.")
    sys.exit(execute(sys.argv[1:] if argv is None else argv))
