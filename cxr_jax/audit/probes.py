"""Classifiers that should fail, because they never see the lungs well enough to judge them."""

import dataclasses
from collections.abc import Callable

import numpy as np

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.dealing import deal
from cxr_jax.files import Json

_FOLDS = 5
_MAX_FITTED = 3000  # examples, which bounds the cost; a shortcut shows long before that
_ALARM_DEVIATIONS = 3.1  # one in a thousand by chance
_ALARM_GAIN = 0.15  # of the way from chance to perfect

type Fold = tuple[np.ndarray, np.ndarray]
type Learner = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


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


def forest(known: np.ndarray, labels: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Randomised trees need no tuning, and pick out a marker of a few pixels."""
    from sklearn.ensemble import ExtraTreesClassifier

    sample = np.random.default_rng(0).permutation(len(known))[:_MAX_FITTED]
    trees = ExtraTreesClassifier(100, min_samples_leaf=2, random_state=0, n_jobs=-1)
    trees.fit(known[sample], labels[sample])
    # Threads would add the votes in any order, and rounding would then break ties at random.
    return trees.set_params(n_jobs=1).predict(asked)


def lookup(known: np.ndarray, labels: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """For one categorical column: the class in which each value is most common."""
    counts = np.zeros((max(known.max(), asked.max()) + 1, labels.max() + 1))
    np.add.at(counts, (known, labels), 1)
    return (counts / np.maximum(counts.sum(0), 1)).argmax(1)[asked]


@dataclasses.dataclass(frozen=True)
class Trial:
    """Where probes learn and where they are scored."""

    labels: np.ndarray
    groups: np.ndarray
    folds: list[Fold]

    @classmethod
    def of(cls, labels: np.ndarray, groups: np.ndarray, parts: np.ndarray | None) -> "Trial":
        if parts is not None:
            tests = [parts == "test"]
        else:
            dealt = deal(labels, groups, [1.0] * _FOLDS, [0])
            tests = [dealt == fold for fold in range(_FOLDS)]
        usable = [test for test in tests if test.any() and not test.all()]
        folds = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in usable]
        return cls(labels, groups, folds)

    def _chance_deviation(self, rows: np.ndarray, guesses: np.ndarray) -> float:
        """The standard error of the balanced accuracy of blind guesses that lean as these do."""
        labels = self.labels[rows]
        variances = []
        for label in np.unique(labels):
            share = (guesses == label).mean()
            sizes = np.unique(self.groups[rows][labels == label], return_counts=True)[1]
            independent_images = sizes.sum() ** 2 / np.square(sizes).sum()
            variances.append(share * (1 - share) / independent_images)
        return np.sqrt(sum(variances)) / len(variances)

    def score(self, features: np.ndarray, learner: Learner) -> Json:
        if not self.folds:
            return {"accuracy": None, "majority": None, "n": 0, "alarm": False}
        rows = np.concatenate([asked for _, asked in self.folds])
        answers = [
            learner(features[known], self.labels[known], features[asked])
            for known, asked in self.folds
        ]
        guesses, labels = np.concatenate(answers), self.labels[rows]
        # Blind guesses have a balanced accuracy of 1/classes however they lean, so it is the test.
        recalls = [(guesses[labels == label] == label).mean() for label in np.unique(labels)]
        balanced, chance = float(np.mean(recalls)), 1 / len(recalls)
        beyond_luck = _ALARM_DEVIATIONS * self._chance_deviation(rows, guesses)
        return {
            "accuracy": float((guesses == labels).mean()),
            "majority": float(np.bincount(labels).max() / len(labels)),
            "balanced_accuracy": balanced,
            "chance": chance,
            "n": len(rows),
            "alarm": bool(balanced - chance > max(beyond_luck, _ALARM_GAIN * (1 - chance))),
        }
