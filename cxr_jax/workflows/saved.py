"""The predictions that a run or a cross-validation saved for its own held-out images."""

import collections
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

from cxr_jax.data.examples import label_key
from cxr_jax.data.refusals import refused_labels
from cxr_jax.errors import UserError
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import PathLike, read_csv
from cxr_jax.inference.restoring import is_export
from cxr_jax.runs.folder import RunFolder
from cxr_jax.runs.stored_split import StoredImage

RUN, EXPORT, CROSSVALIDATION = "run", "export", "cross-validation"


class Scored(NamedTuple):
    """A model's predictions."""

    path: PathLike
    predictions: Predictions
    keys: list[Hashable]  # what each image is, for matching it with another model's


def model_kind(path: PathLike) -> str:
    if is_export(path):
        return EXPORT
    folder = RunFolder(path)
    return RUN if folder.results_folder == folder.path else CROSSVALIDATION


def _predictions_file(run: RunFolder) -> Path:
    path = run.results_folder / "predictions.csv"
    if not path.is_file():
        raise UserError(
            f"{run.results_folder} has no predictions.csv: it is unfinished, or has no test part. "
            "Run its command again to finish it, or add --data SOURCE."
        )
    return path


def _reported_images(run: RunFolder) -> list[StoredImage]:
    """A run's test part, or the images that a cross-validation's folds held out."""
    split = run.split()
    if model_kind(run.path) == RUN:
        return split.of_parts("test")
    pooled = {row.get("path") for row in read_csv(_predictions_file(run))}
    return [image for image in split.images if image.example.path in pooled]


def _read(run: RunFolder, images: Sequence[StoredImage]) -> Predictions:
    examples = [image.example for image in images]
    path = _predictions_file(run)
    if not examples:
        raise UserError(f"{path} lists none of this model's images. Add --data SOURCE.")
    return Predictions.read(path, run.record().model.task, examples)


def saved_predictions(run: RunFolder) -> Predictions:
    """A finished run's predictions for its test part, or a cross-validation's pooled ones."""
    return _read(run, _reported_images(run))


def _saved(path: PathLike) -> Scored:
    if model_kind(path) == EXPORT:
        raise UserError(f"{path} is an export, which has no test part. Add --data SOURCE.")
    run = RunFolder(path)
    images = _reported_images(run)
    # An image is its picture and its label, wherever its file was. Copies are told apart by count.
    copies: collections.Counter[tuple[str, str]] = collections.Counter()
    keys: list[Hashable] = []
    for image in images:
        key = image.picture, label_key(image.example.label)
        copies[key] += 1
        keys.append((*key, copies[key]))
    return Scored(path, _read(run, images), keys)


def _check_same_test_part(first: Scored, second: Scored) -> None:
    """The test images of two runs may differ only by those that one of them refused."""
    common = set(first.keys) & set(second.keys)
    for one, other in ((first, second), (second, first)):
        pairs = zip(other.keys, other.predictions.examples, strict=True)
        missing = collections.Counter(example.label for key, example in pairs if key not in common)
        refused = refused_labels(RunFolder(one.path).split().left_out, "test")
        if missing - collections.Counter(refused):
            raise UserError(
                f"{first.path} and {second.path} have different test images or labels "
                f"({len(first.keys)} and {len(second.keys)}, with {len(common)} in common). Train "
                "both with the same data, seed and split keys, or add --data SOURCE."
            )


def on_own_images(paths: Sequence[PathLike]) -> list[Scored]:
    """Each model's saved predictions. Runs must share their test part."""
    models = [_saved(path) for path in paths]
    runs = [model for model in models if model_kind(model.path) == RUN]
    for other in runs[1:]:
        _check_same_test_part(runs[0], other)
    return models
