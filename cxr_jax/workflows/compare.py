"""Comparing finished runs, which must share their test images."""

import collections
from collections.abc import Sequence

from cxr_jax.data.refusals import refused_labels
from cxr_jax.errors import UserError
from cxr_jax.evaluation.comparison import compare
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json, PathLike
from cxr_jax.runs.folder import RunFolder


def saved_predictions(run: RunFolder) -> Predictions:
    """A finished run's predictions for its test part."""
    examples = [image.example for image in run.split().of_parts("test")]
    return Predictions.read(run.file("predictions.csv"), run.record().model.task, examples)


def _keys(run: RunFolder) -> list[tuple[str, str]]:
    """What each test image is, wherever its file was."""
    return [(image.picture, image.example.label) for image in run.split().of_parts("test")]


def _in_common(run: RunFolder, common: collections.Counter[tuple[str, str]]) -> Predictions:
    keys = _keys(run)
    rows = sorted(range(len(keys)), key=keys.__getitem__)
    return saved_predictions(run).select([row for row in rows if keys[row] in common])


def _compare_pair(first: RunFolder, second: RunFolder) -> Json:
    """On their test images, which may differ only by those that one of them refused."""
    ours, theirs = collections.Counter(_keys(first)), collections.Counter(_keys(second))
    common = ours & theirs
    for run, missing in ((first, theirs - ours), (second, ours - theirs)):
        refused = collections.Counter(refused_labels(run.split().left_out, "test"))
        if collections.Counter(label for _, label in missing.elements()) - refused:
            raise UserError(
                f"{first.path} and {second.path} have different test images or labels "
                f"({ours.total()} and {theirs.total()}, with {common.total()} in common). Train "
                "both with the same data, seed and split keys."
            )
    return compare(_in_common(first, common), _in_common(second, common))


def compare_runs(first: PathLike, others: Sequence[PathLike]) -> list[Json]:
    """Each of `others` against `first`, with paired intervals and McNemar's test."""
    return [
        {
            "first": str(first),
            "second": str(other),
            **_compare_pair(RunFolder(first), RunFolder(other)),
        }
        for other in others
    ]
