"""Train a model, or resume its run, and score the test part."""

import argparse
import contextlib
import shlex
from pathlib import Path
from typing import Any

from cxr_jax.cli import options
from cxr_jax.errors import UserError
from cxr_jax.files import Json


def add_source_and_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", metavar="SOURCE", help=options.SOURCE_HELP)
    parser.add_argument(
        "--config", help="a config file, or a name such as quick or attn_vgg16_d2; default: best"
    )
    options.add_plugin(parser)
    options.accept_overrides(parser, "train.epochs=3")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_and_config(parser)
    parser.add_argument("--workdir", metavar="RUN", help="default: runs/<config name>")
    hosts = parser.add_argument_group("several hosts")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="the first host's address")
    hosts.add_argument("--num-processes", type=int, help="default: from Slurm")
    hosts.add_argument("--process-id", type=int, help="default: from Slurm")


def _join_hosts(arguments: argparse.Namespace) -> contextlib.AbstractContextManager[Any]:
    """Joins the other hosts, if any, and gives a context in which an error ends them too."""
    if not arguments.coordinator:
        if arguments.num_processes is not None or arguments.process_id is not None:
            raise UserError("--num-processes and --process-id need --coordinator HOST:PORT.")
        return contextlib.nullcontext()
    from cxr_jax.training.hosts import failing_together
    from cxr_jax.training.joining import join

    join(arguments.coordinator, arguments.num_processes, arguments.process_id)
    return failing_together()


def _overrides(arguments: argparse.Namespace) -> dict[str, str]:
    overrides = arguments.overrides
    if arguments.source and "data.source" in overrides:
        raise UserError("Give the data once, as SOURCE or as --config.data.source.")
    if not (arguments.source or arguments.config or "data.source" in overrides):
        raise UserError(
            "Say what to train on: `cxr-jax train SOURCE`, or `--config demo` to try it."
        )
    return {**overrides, "data.source": arguments.source} if arguments.source else overrides


def config_of(arguments: argparse.Namespace) -> Any:
    from cxr_jax.config import load_config

    return load_config(arguments.config or "best", _overrides(arguments))


def print_result(metrics: Json, workdir: Path) -> None:
    from cxr_jax.reports.summary import opening_lines

    print(*opening_lines(metrics), sep="\n")
    print(f"Results: {workdir / 'report.html'}")


def run(arguments: argparse.Namespace) -> None:
    with _join_hosts(arguments):
        config = config_of(arguments)

    from cxr_jax.workflows.train import train

    result = train(config, arguments.workdir)
    if result.metrics:
        print_result(result.metrics, result.workdir)
    elif not config.split.test:
        command = f"cxr-jax evaluate {shlex.quote(str(result.workdir))} --data SOURCE"
        print(f"Trained with no test part. Score it with: {command}")
