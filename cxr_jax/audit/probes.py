"""Classifiers that should fail, because they never see the lungs well enough to judge them."""

import numpy as np

from cxr_jax.data.dataset import Dataset

_MAX_FITTED = 3000  # examples, which bounds the cost; a shortcut shows long before that


def border_pixels(data: Dataset) -> np.ndarray:
    size = data.thumbnails.shape[1]
    outer = np.ones((size, size), bool)
    outer[size // 10 : -(size // 10), size // 10 : -(size // 10)] = False
    return data.thumbnails[:, outer]


def thumbnail_pixels(data: Dataset) -> np.ndarray:
    count, size = data.thumbnails.shape[:2]
    cells = data.thumbnails.reshape(count, 8, size // 8, 8, size // 8)
    return cells.mean((2, 4), np.float32).reshape(count, -1)


def file_properties(data: Dataset) -> np.ndarray:
    """The number of bytes is left out, as it depends on what the picture shows."""
    formats = np.unique([facts.format for facts in data.facts], return_inverse=True)[1]
    return np.array(
        [
            (f.width, f.height, f.width / f.height, code)
            for f, code in zip(data.facts, formats, strict=True)
        ]
    )


PROBES = {"border": border_pixels, "thumbnail": thumbnail_pixels, "metadata": file_properties}


def forest(known: np.ndarray, truth: np.ndarray, asked: np.ndarray, trees: int = 100) -> np.ndarray:
    """Each class's probability (asked, classes), learnt from `truth` (known, classes).

    Randomised trees need no tuning, and pick out a marker of a few pixels. One forest serves all
    classes or findings. It has one thread, as several would add the votes in any order.
    """
    from sklearn.ensemble import ExtraTreesRegressor

    if (known == known[0]).all():
        return np.tile(truth.mean(0), (len(asked), 1))
    sample = np.random.default_rng(0).permutation(len(known))[:_MAX_FITTED]
    model = ExtraTreesRegressor(trees, min_samples_leaf=2, max_features="sqrt", random_state=0)
    targets = truth[sample] if truth.shape[1] > 1 else truth[sample, 0]
    return model.fit(known[sample], targets).predict(asked).reshape(len(asked), -1)


def lookup(known: np.ndarray, truth: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """As `forest`, for one categorical column: each class's share of the images with that value."""
    answers = np.tile(truth.mean(0), (len(asked), 1))
    for value in np.unique(known):
        answers[asked == value] = truth[known == value].mean(0)
    return answers
