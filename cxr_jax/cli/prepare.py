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
    options.accept_source_keys(parser)


def run(arguments: argparse.Namespace) -> None:
    from cxr_jax.config import make_settings, source_options
    from cxr_jax.preprocess.preprocessing import Preprocessing
    from cxr_jax.workflows.prepare import prepare

    size = make_settings({"data.image_size": arguments.image_size}).data.image_size
    summary = prepare(
        arguments.source,
        arguments.out,
        Preprocessing(size),
        source_options(arguments.overrides),
        skip_bad=arguments.skip_bad_files,
    )
    print(summary.describe())
    print(f"Wrote {arguments.out} at {size} px.")
