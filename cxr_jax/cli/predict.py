"""Print class probabilities for images, as CSV."""

import argparse

from cxr_jax.cli import options
from cxr_jax.process import starting_up
from cxr_jax.settings import FASTEST, PRECISIONS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    options.add_paths(parser)
    options.add_threshold(parser)
    options.add_anyway(parser)
    parser.add_argument(
        "--precision", choices=(*PRECISIONS, FASTEST), help="default: that of the run's own results"
    )


def run(arguments: argparse.Namespace) -> None:
    with starting_up():
        from cxr_jax.inference.printing import print_predictions
        from cxr_jax.inference.restoring import restore

        paths = options.image_paths(arguments)
        predictor = restore(
            arguments.folder,
            dtype=arguments.precision,
            anyway=arguments.anyway,
            threshold=arguments.threshold,
        )
    print_predictions(paths, predictor.predict_files, predictor.spec.task, predictor.calibration)
