"""Two models on the same images: paired differences and McNemar's test."""

from typing import Any

import numpy as np

from cxr_jax.evaluation.intervals import percentile_interval, resample
from cxr_jax.evaluation.metrics import headline_metrics, number
from cxr_jax.evaluation.scoring import Predictions


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value, from the images that just one of the models gets right."""
    from scipy.stats import binomtest

    return (
        float(binomtest(only_first, only_first + only_second).pvalue)
        if only_first + only_second
        else 1.0
    )


def compare(first: Predictions, second: Predictions) -> dict[str, Any]:
    """Differences are second minus first. Both list the same images in the same order."""

    def differences(weights: np.ndarray) -> dict[str, np.ndarray]:
        a, b = (headline_metrics(p.labels, p.probabilities, weights) for p in (first, second))
        return {name: b[name] - a[name] for name in a}

    ones = np.ones(len(first.examples))
    a, b = (headline_metrics(p.labels, p.probabilities, ones) for p in (first, second))
    samples = resample(differences, first.groups)
    only_first, only_second = (
        int((first.correct & ~second.correct).sum()),
        int((second.correct & ~first.correct).sum()),
    )
    return {
        "n": len(ones),
        "metrics": {
            name: {
                "first": number(a[name]),
                "second": number(b[name]),
                "difference": number(b[name] - a[name]),
                "interval": percentile_interval(samples[name]),
            }
            for name in a
        },
        "mcnemar": {
            "only_first_right": only_first,
            "only_second_right": only_second,
            "p": mcnemar(only_first, only_second),
        },
    }
