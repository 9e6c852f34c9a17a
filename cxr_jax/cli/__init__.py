"""The `cxr-jax` command. Each module adds its arguments, and imports the library only to run."""

import argparse
import runpy
import sys
from collections.abc import Sequence
from typing import NoReturn

from cxr_jax import __version__
from cxr_jax.cli import (
    audit,
    cache,
    calibrate,
    compare,
    crossvalidate,
    evaluate,
    explain,
    export,
    interrupts,
    predict,
    prepare,
    reproduce,
    running,
    segment,
    train,
)
from cxr_jax.cli.options import split_overrides
from cxr_jax.errors import UserError

_COMMANDS = (
    train,
    crossvalidate,
    prepare,
    evaluate,
    calibrate,
    predict,
    explain,
    segment,
    audit,
    compare,
    reproduce,
    export,
    cache,
)


def make_parser() -> argparse.ArgumentParser:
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


def _run(argv: Sequence[str]) -> int | None:
    rest, overrides = split_overrides(argv)
    arguments = make_parser().parse_args(rest)
    if overrides and "overrides" not in arguments:
        raise UserError(
            f"This command takes no config keys, such as --config.{next(iter(overrides))}."
        )
    arguments.overrides = overrides
    for plugin in getattr(arguments, "plugin", None) or ():
        runpy.run_path(plugin)
    return arguments.run(arguments)


def execute(argv: Sequence[str]) -> int:
    """Runs one command and returns its exit status."""
    return running.exit_status_of(lambda: _run(argv))


def _report_unraisable(event: "sys.UnraisableHookArgs") -> None:
    """After a failed checkpoint, which we report, each pending write complains of Orbax's closed loop."""
    if str(event.exc_value) != "Event loop is closed" and event.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(event)


def main(argv: Sequence[str] | None = None) -> NoReturn:
    interrupts.make_ctrl_c_stick()
    from cxr_jax.process import tune_process

    sys.unraisablehook = _report_unraisable
    running.print_results_in_utf8()
    try:
        tune_process()
    except OSError as error:
        sys.exit(f"error: Cannot use the cache ({error}). Set CXR_JAX_CACHE to a writable folder.")
    sys.exit(execute(sys.argv[1:] if argv is None else argv))
