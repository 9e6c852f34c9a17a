"""Score every image with a model that did not learn it, then train a final model on all."""

import argparse

from cxr_jax.cli import train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    train.add_source_and_config(parser)
    parser.add_argument(
        "--by",
        metavar="COLUMN",
        help="leave out each value of this column in turn, such as site; default: folds by patient",
    )
    parser.add_argument("--workdir", metavar="DIR", help="default: runs/<config name>-folds")


def run(arguments: argparse.Namespace) -> None:
    config = train.config_of(arguments)

    from cxr_jax.workflows.crossvalidate import crossvalidate

    result = crossvalidate(config, arguments.workdir, by=arguments.by)
    train.print_result(result.metrics, result.workdir)
