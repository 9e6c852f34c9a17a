"""Draw heat maps of what speaks for a class or a finding."""

import argparse

from cxr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    options.add_paths(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="for the pictures")
    parser.add_argument(
        "--label", help="the class or finding to explain; default: each that is predicted"
    )
    parser.add_argument("--all", action="store_true", help="a picture for every class or finding")
    parser.add_argument("--arrays", action="store_true", help="also save each image's maps as .npz")
    options.add_anyway(parser)


def run(arguments: argparse.Namespace) -> None:
    from cxr_jax.inference.restoring import restore
    from cxr_jax.workflows.explain import save_explanations

    paths = options.image_paths(arguments)
    predictor = restore(arguments.folder, anyway=arguments.anyway)
    written = save_explanations(
        predictor, paths, arguments.out, arguments.label, arguments.arrays, every=arguments.all
    )
    for path in written:
        print(path)
