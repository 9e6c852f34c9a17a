"""Comparing finished runs, which must share their test images."""

from collections.abc import Sequence

from cxr_jax.errors import UserError
from cxr_jax.evaluation.comparison import compare
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json, PathLike
from cxr_jax.runs.folder import RunFolder


def saved_predictions(run: RunFolder) -> Predictions:
    """A finished run's predictions for its test part."""
    examples = [image.example for image in run.split().of_parts("test")]
    return Predictions.read(run.file("predictions.csv"), run.record().model.task, examples)


def _by_picture(run: RunFolder) -> tuple[list[tuple[str, str]], Predictions]:
    """The test part in an order that depends on its content, not on where the files were."""
    keys = [(image.picture, image.example.label) for image in run.split().of_parts("test")]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return sorted(keys), saved_predictions(run).select(order)


def compare_runs(first: PathLike, others: Sequence[PathLike]) -> list[Json]:
    """Each of `others` against `first`, with paired intervals and McNemar's test."""
    keys, baseline = _by_picture(RunFolder(first))
    comparisons = []
    for other in others:
        other_keys, predictions = _by_picture(RunFolder(other))
        if other_keys != keys:
            common = len(set(keys) & set(other_keys))
            raise UserError(
                f"{first} and {other} have different test images or labels ({len(keys)} and "
                f"{len(other_keys)}, with {common} in common). Train both with the same data, "
                "seed and split keys."
            )
        names = {"first": str(first), "second": str(other)}
        comparisons.append({**names, **compare(baseline, predictions)})
    return comparisons
