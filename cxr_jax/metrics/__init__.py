"""The headline metrics. Each one listed here gets an interval, a comparison and a row in reports."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cxr_jax.metrics import confusion, ranking
from cxr_jax.metrics.sample import Sample


class Metric(NamedTuple):
    title: str
    compute: Callable[[Sample], np.ndarray]  # one value for each set of weights
    worst: float = 0.0  # the best is 1


SINGLE_LABEL_METRICS = {
    "accuracy": Metric("Accuracy", confusion.accuracy),
    "balanced_accuracy": Metric("Balanced accuracy", confusion.balanced_accuracy),
    "macro_f1": Metric("Macro F1", confusion.macro_f1),
    "mcc": Metric("MCC", confusion.matthews_correlation, worst=-1.0),
    "auc": Metric("ROC AUC", ranking.mean_auc),
}


def headline(sample: Sample) -> dict[str, np.ndarray]:
    return {name: metric.compute(sample) for name, metric in SINGLE_LABEL_METRICS.items()}
