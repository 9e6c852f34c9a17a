"""Decode a data set into one compact file, which is itself a SOURCE and needs no TensorFlow."""

import argparse

from cxr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=options.SOURCE_HELP)
    parser.add_argument("--out", required=True, metavar="FILE")
    parser.add_argument(
        "--image-size", type=int, default=150, metavar="PIXELS", help="default: 150"
    )
    options.add_skip_bad(parser)
    options.accept_columns(parser)


def run(arguments: argparse.Namespace) -> None:
    from cxr_jax.config import make_config
    from cxr_jax.data.loading import prepare
    from cxr_jax.data.prepared import describe_data

    size = make_config({"data.image_size": arguments.image_size}).data.image_size
    data = prepare(
        arguments.source,
        arguments.out,
        size,
        options.columns(arguments.overrides),
        skip_bad=arguments.skip_bad_files,
    )
    print(f"{describe_data(data.summary())}\nWrote {arguments.out} at {size} px.")
