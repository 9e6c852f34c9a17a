"""Two models on the same images: paired differences and McNemar's test."""

import numpy as np

from cxr_jax.evaluation.intervals import percentile_interval, resample
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json
from cxr_jax.metrics import SINGLE_LABEL_METRICS, confusion, ranking
from cxr_jax.metrics.sample import Sample, json_number, mean_of_defined


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value, from the images that just one of the models gets right."""
    from scipy.stats import binomtest

    if not only_first + only_second:
        return 1.0
    return float(binomtest(only_first, only_first + only_second).pvalue)


def headline(sample: Sample, weights: np.ndarray) -> dict[str, np.ndarray]:
    tables = np.tensordot(weights, confusion.image_tables(sample), 1)
    columns = zip(sample.present.T, sample.risks.T, strict=True)
    aucs = np.stack([ranking.roc_auc(present, risks, weights) for present, risks in columns], -1)
    return {
        "accuracy": weights @ sample.correct / weights.sum(-1),
        "auc": mean_of_defined(aucs),
        **confusion.summaries(tables, sample.exclusive),
    }


def compare(first: Predictions, second: Predictions) -> Json:
    """Differences are second minus first. Both list the same images in the same order."""

    def differences(weights: np.ndarray) -> dict[str, np.ndarray]:
        before = headline(first.sample, weights)
        after = headline(second.sample, weights)
        return {name: after[name] - before[name] for name in before}

    resampled = resample(differences, first.groups)
    before = headline(first.sample, np.ones(len(first.examples)))
    after = headline(second.sample, np.ones(len(first.examples)))
    metrics = {
        name: {
            "title": metric.title,
            "first": json_number(before[name]),
            "second": json_number(after[name]),
            "difference": json_number(after[name] - before[name]),
            "interval": percentile_interval(resampled[name]),
        }
        for name, metric in SINGLE_LABEL_METRICS.items()
    }
    only_first = int((first.correct & ~second.correct).sum())
    only_second = int((second.correct & ~first.correct).sum())
    return {
        "n": len(first.examples),
        "metrics": metrics,
        "mcnemar": {
            "only_first_right": only_first,
            "only_second_right": only_second,
            "p": mcnemar(only_first, only_second),
        },
    }
