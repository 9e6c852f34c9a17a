"""Print class probabilities for images, as CSV."""

import argparse
import sys

from cxr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    options.add_paths(parser)
    options.add_threshold(parser)
    options.add_anyway(parser)


def run(arguments: argparse.Namespace) -> None:
    from cxr_jax.errors import BadImage, raise_if_any
    from cxr_jax.evaluation.predictions import prediction_header, prediction_row
    from cxr_jax.files import write_rows
    from cxr_jax.inference.restoring import restore

    paths = options.image_paths(arguments)
    predictor = restore(arguments.folder, anyway=arguments.anyway, threshold=arguments.threshold)
    task = predictor.spec.task
    bad: list[BadImage] = []
    write_rows(sys.stdout, [prediction_header(task)])
    for path, probabilities in predictor.predict_files(paths, bad.append):
        decision = predictor.decide(probabilities)
        write_rows(sys.stdout, [prediction_row(task, path, decision, probabilities)])
    raise_if_any(bad, len(paths))
