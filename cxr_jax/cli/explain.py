"""Draw heat maps of what speaks for a class."""

import argparse

from cxr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    options.add_paths(parser)
    parser.add_argument("--out", required=True, metavar="DIR")
    parser.add_argument("--label", help="the class to explain; default: the predicted one")
    parser.add_argument("--arrays", action="store_true", help="also save each image's maps as .npz")


def run(arguments: argparse.Namespace) -> None:
    from cxr_jax.data.sources.listing import expand_paths
    from cxr_jax.explain.saving import save_explanations
    from cxr_jax.runs.restoring import restore

    paths = expand_paths(arguments.paths, options.columns(arguments.overrides))
    for written in save_explanations(
        restore(arguments.folder), paths, arguments.out, arguments.label, arguments.arrays
    ):
        print(written)
