"""Writing the folder that users share, with or without the files that predict through LiteRT."""

import logging
from pathlib import Path

from cxr_jax.errors import UserError
from cxr_jax.files import PathLike
from cxr_jax.inference import exporting
from cxr_jax.inference.predictor import Predictor

log = logging.getLogger(__name__)


def _add_litert(folder: Path, predictor: Predictor) -> None:
    try:  # a plain export needs neither TensorFlow nor LiteRT
        from cxr_jax.litert import converting, script
        from cxr_jax.litert.predictor import LUNG_FINDER, MODEL
    except ModuleNotFoundError as error:
        raise UserError(
            f"--litert needs {error.name}, which is not installed. Export without it here, and "
            "then run export --litert on that export where cxr-jax is installed in full."
        ) from error

    log.info("Converting the model to LiteRT.")
    (folder / MODEL).write_bytes(converting.convert_model(predictor))
    if predictor.spec.preprocessing.finds_lungs:
        (folder / LUNG_FINDER).write_bytes(converting.convert_lung_finder())
    script.write_script(folder)


def export(path: PathLike, out: PathLike, *, litert: bool = False) -> Path:
    """Writes the run's model to the folder `out`, and returns that folder.

    `litert` adds model.tflite and a predict.py that needs neither JAX nor TensorFlow. With it,
    `path` may be an export too, and `out` may be that same export.
    """
    return exporting.export(path, out, _add_litert if litert else None)
