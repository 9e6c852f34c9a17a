"""Print class probabilities for images, as CSV."""

import argparse
import collections
import sys
from collections.abc import Iterator
from typing import Any

from cxr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    options.add_paths(parser)


def run(arguments: argparse.Namespace) -> None:
    from cxr_jax.data.decode.images import load_images
    from cxr_jax.data.decode.levels import BadImage, raise_if_any
    from cxr_jax.data.sources.listing import expand_paths
    from cxr_jax.evaluation.scoring import prediction_header, prediction_row
    from cxr_jax.files import write_rows
    from cxr_jax.runs.restoring import restore

    paths = expand_paths(arguments.paths, options.columns(arguments.overrides))
    classifier = restore(arguments.folder)
    waiting: collections.deque[str] = collections.deque()
    bad: list[BadImage] = []

    def good_images() -> Iterator[Any]:
        for path, image in zip(paths, load_images(paths, classifier.image_size), strict=True):
            if isinstance(image, BadImage):
                bad.append(image)
            else:
                waiting.append(path)
                yield image

    write_rows(sys.stdout, [prediction_header(classifier.classes)])
    for output in classifier.outputs(good_images()):
        write_rows(
            sys.stdout,
            [prediction_row(waiting.popleft(), classifier.classes, output["probabilities"])],
        )
    raise_if_any(bad, len(paths))
