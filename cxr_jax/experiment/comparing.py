"""Comparing finished runs, which must share their test images."""

from collections.abc import Sequence
from typing import Any

from cxr_jax.errors import UserError
from cxr_jax.evaluation.comparison import compare
from cxr_jax.evaluation.scoring import Predictions
from cxr_jax.files import PathLike
from cxr_jax.reports.summary import METRIC_NAMES
from cxr_jax.runs.folder import RunFolder


def _by_picture(run: RunFolder) -> tuple[list[tuple[str, str]], Predictions]:
    """The test part in an order that depends on its content, not on where the files were."""
    predictions = run.predictions()
    keys = [
        (picture, e.label) for e, picture in zip(*run.examples(), strict=True) if e.part == "test"
    ]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return sorted(keys), Predictions(
        predictions.classes,
        [predictions.examples[row] for row in order],
        predictions.probabilities[order],
    )


def compare_runs(first: PathLike, others: Sequence[PathLike]) -> list[dict[str, Any]]:
    keys, baseline = _by_picture(RunFolder(first))
    comparisons = []
    for other in others:
        other_keys, predictions = _by_picture(RunFolder(other))
        if other_keys != keys:
            raise UserError(
                f"{first} and {other} have different test images or labels ({len(keys)} and "
                f"{len(other_keys)}, with "
                f"{len(set(keys) & set(other_keys))} in common). Train both with the same data, "
                "seed and split keys."
            )
        comparisons.append(
            {"first": str(first), "second": str(other), **compare(baseline, predictions)}
        )
    return comparisons


def describe_comparison(comparison: dict[str, Any]) -> str:
    lines = [
        f"A: {comparison['first']}",
        f"B: {comparison['second']}",
        f"{comparison['n']} test images".ljust(20) + f"{'A':>7}{'B':>8}{'B - A':>9}  95% interval",
    ]
    for name, row in comparison["metrics"].items():
        if row["interval"]:
            low, high = row["interval"]
            lines.append(
                f"{METRIC_NAMES[name]:20}{row['first']:7.3f}{row['second']:8.3f}"
                f"{row['difference']:+9.3f}  {low:+.3f} to {high:+.3f}"
            )
    test = comparison["mcnemar"]
    lines.append(
        f"McNemar's exact test: p = {test['p']:.3g} (only A right: {test['only_first_right']}, "
        f"only B right: {test['only_second_right']})"
    )
    return "\n".join(lines)
