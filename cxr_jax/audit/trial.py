"""Where a probe learns and is scored, and whether it does better than luck."""

import dataclasses
import math
import statistics
from collections.abc import Callable
from typing import Self

import numpy as np

from cxr_jax.data.dealing import deal
from cxr_jax.files import Json
from cxr_jax.metrics.intervals import patients_worth
from cxr_jax.tasks import Task

_FOLDS = 5
_MAX_ROWS = 20_000  # of a larger set, a random sample of whole patients is tried
_FALSE_ALARMS = 0.001
_ALARM_GAIN = 0.15  # of the way from chance to perfect
_FEWEST_CASES = 5  # with and without a finding, to try it
_FIGURES = ("accuracy", "majority", "balanced_accuracy", "chance", "alarm_above")
_UNTRIED = {**dict.fromkeys(_FIGURES), "n": 0, "alarm": False}

type Fold = tuple[np.ndarray, np.ndarray]  # the rows that are learnt from, and those that are asked
type Learner = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def _sample(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    if len(rows) <= _MAX_ROWS:
        return rows
    draws = np.random.default_rng(0).random(groups.max() + 1)
    return np.sort(rows[np.argsort(draws[groups[rows]], kind="stable")[:_MAX_ROWS]])


def _chance_deviation(labels: np.ndarray, guesses: np.ndarray, groups: np.ndarray) -> float:
    """The standard error of the balanced accuracy of blind guesses that lean as these do."""
    variances = []
    for label in np.unique(labels):
        independent_images = patients_worth(groups[labels == label])
        # Drawn towards a half, or one lucky guess in a tiny class would pass for skill.
        share = ((guesses == label).mean() * independent_images + 1) / (independent_images + 2)
        variances.append(share * (1 - share) / independent_images)
    return np.sqrt(sum(variances)) / len(variances)


def _verdict(
    labels: np.ndarray, risks: np.ndarray, shares: np.ndarray, groups: np.ndarray, deviations: float
) -> Json:
    """`risks` (n, classes) are a probe's answers, and `shares` what it would say when blind."""
    # Rounding breaks ties the same way for every image, whichever fold it is in.
    guesses = (risks / np.maximum(shares, 1e-9)).round(6).argmax(1)
    # Blind guesses have a balanced accuracy of 1/classes however they lean, so it is the test.
    recalls = [(guesses[labels == label] == label).mean() for label in np.unique(labels)]
    balanced, chance = float(np.mean(recalls)), 1 / len(recalls)
    beyond_luck = deviations * _chance_deviation(labels, guesses, groups)
    bar = chance + max(float(beyond_luck), _ALARM_GAIN * (1 - chance))
    return {
        "accuracy": float((risks.argmax(1) == labels).mean()),
        "majority": float(np.bincount(labels).max() / len(labels)),
        "balanced_accuracy": balanced,
        "chance": chance,
        "alarm_above": bar,
        "n": len(labels),
        "alarm": balanced > bar,
    }


def _as_two_classes(risks: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - risks, risks])


@dataclasses.dataclass(frozen=True)
class Question:
    """What a probe is asked of each image of a set."""

    task: Task
    targets: np.ndarray
    strata: np.ndarray  # numbers
    groups: np.ndarray  # rows that must not be parted, such as a patient's

    @classmethod
    def of(cls, task: Task, labels: list[str], groups: np.ndarray) -> Self:
        strata = np.unique(task.strata(labels), return_inverse=True)[1]
        return cls(task, task.targets(labels), strata, groups)

    def in_folds(self, chosen: np.ndarray) -> "Trial":
        """Five folds by patient, within the rows where `chosen` is true."""
        rows = _sample(np.flatnonzero(chosen), self.groups)
        dealt = deal(self.strata[rows], self.groups[rows], [1.0] * _FOLDS, [0])
        folds = [(rows[dealt != fold], rows[dealt == fold]) for fold in range(_FOLDS)]
        return Trial(self, [fold for fold in folds if all(map(len, fold))])

    def on_test_part(self, is_test: np.ndarray) -> "Trial":
        known = _sample(np.flatnonzero(~is_test), self.groups)
        asked = _sample(np.flatnonzero(is_test), self.groups)
        return Trial(self, [(known, asked)])

    def truth(self, rows: np.ndarray) -> np.ndarray:
        """1 or 0 for each class, as (rows, classes). An uncertain label says nothing either way."""
        present = self.task.membership(self.targets[rows])
        known = self.task.known(self.targets[rows])
        return np.where(known, present, present.sum(0) / np.maximum(known.sum(0), 1))


@dataclasses.dataclass(frozen=True)
class Trial:
    question: Question
    folds: list[Fold]

    def _deviations(self, tests: int) -> float:
        """By how many standard errors of blind guessing a probe must beat chance."""
        deviations = statistics.NormalDist().inv_cdf(1 - _FALSE_ALARMS / tests)
        # In folds, two lookalikes each vouch for the other, which up to doubles luck's variance.
        return deviations * math.sqrt(2) if len(self.folds) > 1 else deviations

    def _by_finding(self, rows: np.ndarray, risks: np.ndarray, shares: np.ndarray) -> Json:
        """The verdict on the finding that the probe tells most surely, with those on all."""
        task, targets = self.question.task, self.question.targets[rows]
        verdicts = {}
        for index, name in enumerate(task.classes):
            known = task.known(targets)[:, index]
            present = task.membership(targets)[known, index]
            if min(present.sum(), (~present).sum()) >= _FEWEST_CASES:
                verdicts[name] = _verdict(
                    present.astype(int),
                    _as_two_classes(risks[known, index]),
                    _as_two_classes(shares[known, index]),
                    self.question.groups[rows[known]],
                    self._deviations(tests=len(task.classes)),
                )
        if not verdicts:
            return dict(_UNTRIED)
        margins = {name: v["balanced_accuracy"] - v["alarm_above"] for name, v in verdicts.items()}
        surest = max(margins, key=margins.__getitem__)
        return {**verdicts[surest], "finding": surest, "per_finding": verdicts}

    def score(self, features: np.ndarray, learner: Learner) -> Json:
        """`features` has a row for each image of the whole set."""
        if not self.folds:
            return dict(_UNTRIED)
        answers, blind_answers = [], []
        for known, asked in self.folds:
            truth = self.question.truth(known)
            answers.append(learner(features[known], truth, features[asked]))
            blind_answers.append(np.tile(truth.mean(0), (len(asked), 1)))
        rows = np.concatenate([asked for _, asked in self.folds])
        risks, shares = np.concatenate(answers), np.concatenate(blind_answers)
        if not self.question.task.exclusive:
            return self._by_finding(rows, risks, shares)
        labels, groups = self.question.targets[rows], self.question.groups[rows]
        return _verdict(labels, risks, shares, groups, self._deviations(tests=1))
