"""Write a small folder to share: weights, class names and a model card, and nothing private."""

import argparse

from cxr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--litert",
        action="store_true",
        help="add model.tflite and predict.py, which need neither JAX nor TensorFlow",
    )


def run(arguments: argparse.Namespace) -> None:
    from cxr_jax.workflows.export import export

    print(export(arguments.folder, arguments.out, litert=arguments.litert))
