"""Decode a data set into one compact file, which is itself a SOURCE and needs no TensorFlow."""

import argparse

from cxr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=options.SOURCE_HELP)
    parser.add_argument(
        "--out", required=True, metavar="FILE", help="the file to write, such as d1.cxr"
    )
    parser.add_argument(
        "--config", help="store what this config's model sees, such as best's crops"
    )
    parser.add_argument(
        "--image-size", type=int, metavar="PIXELS", help="default: the config's, or else 150"
    )
    options.add_skip_bad(parser)
    options.accept_overrides(parser, "data.columns.path=NAME")


def run(arguments: argparse.Namespace) -> None:
    from cxr_jax.config import load_config, make_settings
    from cxr_jax.workflows.prepare import prepare_for

    overrides = dict(arguments.overrides)
    if arguments.image_size is not None:
        overrides["data.image_size"] = arguments.image_size
    config = load_config(arguments.config, overrides) if arguments.config else overrides
    summary, preprocessing = prepare_for(
        make_settings(config), arguments.source, arguments.out, skip_bad=arguments.skip_bad_files
    )
    print(summary.describe())
    print(
        f"Wrote {arguments.out} at {preprocessing.size} px, with data.focus={preprocessing.focus}."
    )
