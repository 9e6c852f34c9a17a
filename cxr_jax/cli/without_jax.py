"""The predict.py of a LiteRT export: `cxr-jax predict` for that one model."""

import argparse
import sys
from pathlib import Path
from typing import NoReturn

from cxr_jax.cli import interrupts, options, running
from cxr_jax.data.sources.radiographs import images_named_by
from cxr_jax.errors import UserError
from cxr_jax.inference.printing import print_predictions
from cxr_jax.litert.predictor import LiteRTPredictor


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Print class probabilities for images, as CSV. For research only; not a "
        "medical device.",
        allow_abbrev=False,
    )
    parser.add_argument("paths", nargs="+", metavar="FILE", help="images or folders")
    options.add_threshold(parser)
    options.add_anyway(parser)
    return parser


def _refuse_manifest(path: Path) -> NoReturn:
    raise UserError(f"{path} is a table, which only cxr-jax predict reads. Give images or folders.")


def _predict(folder: Path) -> None:
    arguments = _parser().parse_args()
    paths = images_named_by(arguments.paths, _refuse_manifest)
    predictor = LiteRTPredictor(folder, anyway=arguments.anyway, threshold=arguments.threshold)
    print_predictions(paths, predictor.predict_files, predictor.task, predictor.calibration)


def main(folder: Path) -> NoReturn:
    interrupts.make_ctrl_c_stick()
    running.print_results_in_utf8()
    sys.exit(running.exit_status_of(lambda: _predict(folder)))
