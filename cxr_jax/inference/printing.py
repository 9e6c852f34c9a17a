"""What `predict` prints, whether JAX or LiteRT runs the model."""

import sys
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cxr_jax.errors import BadImage, raise_if_any
from cxr_jax.evaluation.predictions import prediction_header, prediction_row
from cxr_jax.files import write_rows
from cxr_jax.tasks import Task
from cxr_jax.tasks.calibration import Calibration

type PredictFiles = Callable[
    [Sequence[str], Callable[[BadImage], None]], Iterator[tuple[str, np.ndarray]]
]


def print_predictions(
    paths: Sequence[str], predict_files: PredictFiles, task: Task, calibration: Calibration
) -> None:
    """Writes a CSV row for each usable file as it comes. Bad files are named together at the end."""
    bad: list[BadImage] = []
    write_rows(sys.stdout, [prediction_header(task)])
    for path, probabilities in predict_files(paths, bad.append):
        decision = calibration.decide(task, probabilities)
        write_rows(sys.stdout, [prediction_row(task, path, decision, probabilities)])
    raise_if_any(bad, len(paths))
