"""Find the lungs, and write a PNG mask for each image."""

import argparse

from cxr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="for the masks")
    options.add_anyway(parser)


def run(arguments: argparse.Namespace) -> None:
    from cxr_jax.workflows.segment import save_masks

    for path in save_masks(options.image_paths(arguments), arguments.out, anyway=arguments.anyway):
        print(path)
