"""Setting a model's risks and thresholds on a small sample from a new site, and how sure that is."""

import dataclasses
from typing import NamedTuple

import numpy as np

from cxr_jax.data.dealing import deal
from cxr_jax.errors import UserError
from cxr_jax.evaluation.alarms.decisions import patients_needed
from cxr_jax.evaluation.disease import with_intervals
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json
from cxr_jax.metrics import diagnostic, ranking
from cxr_jax.metrics.intervals import exact_binomial
from cxr_jax.settings import ReportSettings
from cxr_jax.tasks import Task
from cxr_jax.tasks.calibration import Calibration, HeldOut
from cxr_jax.tasks.decision import SENSITIVITY, SPECIFICITY, Decision

SAMPLE = "a labelled sample from the new site"
MARGIN = 0.1  # either way, to which enough cases would pin a sensitivity or a specificity

_FEWEST_PATIENTS = 5  # with and without a class or a finding, to fit it
_FOLDS = 10


class SiteFit(NamedTuple):
    calibration: Calibration
    fitted: list[str]  # the classes or findings that were set anew; any others keep their values


def _fittable(before: Predictions) -> list[str]:
    """Findings are fitted one by one, and classes all together or not at all."""
    task, counts, fitted = before.task, [], []
    for name in task.classes:
        cases = before.cases(name)
        ill, well = cases.patients_with(cases.present), cases.patients_with(~cases.present)
        counts.append(f"{name} {ill}")
        if min(ill, well) >= _FEWEST_PATIENTS:
            fitted.append(name)
    if not fitted or (task.exclusive and len(fitted) < len(task.classes)):
        wanted = "in each class" if task.exclusive else "with a finding, and as many without it"
        raise UserError(
            f"Calibrating needs at least {_FEWEST_PATIENTS} patients {wanted}. This sample has "
            f"{', '.join(counts)}. Label more images."
        )
    return fitted


def _keeping_others(
    task: Task, new: Calibration, old: Calibration, fitted: list[str]
) -> Calibration:
    """`new` for the findings in `fitted`, and `old` for the rest."""

    def by_name[T](ours: dict[str, T], theirs: dict[str, T]) -> dict[str, T]:
        sources = {name: ours if name in fitted else theirs for name in task.classes}
        return {name: source[name] for name, source in sources.items() if name in source}

    is_fitted = np.isin(task.classes, fitted)
    decision = dataclasses.replace(
        new.decision,
        cutoffs=by_name(new.decision.cutoffs, old.decision.cutoffs),
        patients=by_name(new.decision.patients, old.decision.patients),
        reached=by_name(new.decision.reached, old.decision.reached),
    )
    return Calibration(
        np.where(is_fitted, new.temperature, old.temperature).tolist(),
        by_name(new.thresholds, old.thresholds),
        np.where(is_fitted, new.bias, old.bias).tolist(),
        decision,
    )


@dataclasses.dataclass(frozen=True)
class SiteSample:
    """The labelled images, with what the model made of them as it came."""

    before: Predictions
    logits: np.ndarray
    old: Calibration
    report: ReportSettings

    def _fit_on(self, rows: np.ndarray, fitted: list[str]) -> Calibration:
        before, task = self.before, self.before.task
        held_out = HeldOut(self.logits[rows], before.targets[rows], before.groups[rows], SAMPLE)
        new = Calibration.fit(task, held_out, self.report)
        return new if task.exclusive else _keeping_others(task, new, self.old, fitted)

    def fit(self) -> SiteFit:
        fitted = _fittable(self.before)
        return SiteFit(self._fit_on(np.ones(len(self.logits), bool), fitted), fitted)

    def _left_out_in_turn(self, fitted: list[str]) -> Predictions:
        """Each patient's decisions under a calibration that was fitted without them."""
        before, task = self.before, self.before.task
        labels = [example.label for example in before.examples]
        strata = np.unique(task.strata(labels), return_inverse=True)[1]
        folds = deal(strata, before.groups, [1.0] * _FOLDS, [0])
        decisions = np.empty_like(before.decisions)
        for fold in np.unique(folds):
            asked = folds == fold
            calibration = self._fit_on(~asked, fitted)
            decisions[asked] = calibration.decide(task, calibration.risks(task, self.logits[asked]))
        return dataclasses.replace(before, decisions=decisions)

    def outlook(self, fit: SiteFit) -> Json:
        """For each disease that was fitted: its figures before, those to expect, and enough cases."""
        task, decision = self.before.task, fit.calibration.decision
        after = self._left_out_in_turn(fit.fitted)
        diseases = task.diseases(decision.positive) or task.classes
        return {
            name: _outlook(self.before, after, name, decision)
            for name in diseases
            if name in fit.fitted
        }


def _enough(rate: float, count: int) -> int:
    """The patients whose exact interval is at most twice `MARGIN` wide, if the rate is near this."""
    likely = (rate * count + 2) / (count + 4)  # a small sample's perfect score will not last
    needed = 1
    while True:
        _, low, high = exact_binomial(likely, needed)
        if high - low <= 2 * MARGIN:
            return needed
        needed += 1


def _outlook(before: Predictions, after: Predictions, name: str, decision: Decision) -> Json:
    rates = {SENSITIVITY: diagnostic.sensitivity, SPECIFICITY: diagnostic.specificity}
    old, new = before.cases(name), after.cases(name)
    expected = {rate: compute(new) for rate, compute in rates.items()}
    patients = {
        SENSITIVITY: new.patients_with(new.present),
        SPECIFICITY: new.patients_with(~new.present),
    }
    enough = {rate: _enough(expected[rate].value, patients[rate]) for rate in rates}
    if decision.rule in enough:
        for_threshold = patients_needed(decision.rule, decision.aim)
        enough[decision.rule] = max(enough[decision.rule], for_threshold)
    return {
        "patients_positive": patients[SENSITIVITY],
        "patients_negative": patients[SPECIFICITY],
        "before": with_intervals({rate: compute(old) for rate, compute in rates.items()}),
        "expected": with_intervals({"auc": ranking.auc(old), **expected}),
        "enough_positive": enough[SENSITIVITY],
        "enough_negative": enough[SPECIFICITY],
    }


def _with_interval(figures: Json, name: str, form: str = ".0%") -> str:
    low, high = figures["intervals"][name]
    return f"{figures[name]:{form}} ({low:{form}} to {high:{form}})"


def _disease_sentences(name: str, outlook: Json) -> list[str]:
    before, expected = outlook["before"], outlook["expected"]
    ill, well = outlook["patients_positive"], outlook["patients_negative"]
    enough_ill, enough_well = outlook["enough_positive"], outlook["enough_negative"]
    sentences = [
        f"For {name!r}, expect a sensitivity of {_with_interval(expected, SENSITIVITY)} and a "
        f"specificity of {_with_interval(expected, SPECIFICITY)}.",
        f"Before, the model gave {before[SENSITIVITY]:.0%} and {before[SPECIFICITY]:.0%} on this "
        f"sample. Its AUC here is {_with_interval(expected, 'auc', '.2f')}.",
    ]
    if expected["intervals"]["auc"][0] <= 0.5:
        sentences.append("That may be no better than chance, which no threshold mends.")
    sentences.append(f"The sample has {ill} patients with it and {well} without.")
    within = f"to within {100 * MARGIN:.0f} points either way"
    if ill >= enough_ill and well >= enough_well:
        sentences.append(f"That is enough to know both figures {within}.")
    else:
        sentences.append(
            f"To know both figures {within} takes about {enough_ill} with it and "
            f"{enough_well} without."
        )
    return sentences


def describe_calibration(calibrated: Json) -> list[str]:
    """An export's record of its calibration, as paragraphs."""
    paragraphs = [
        f"Risks and thresholds were set anew on {calibrated['data']['images']} labelled images "
        "from another site. The figures to expect are from cross-validation within that sample, "
        "with 95% intervals."
    ]
    for name, outlook in calibrated["outlook"].items():
        paragraphs.append(" ".join(_disease_sentences(name, outlook)))
    if unchanged := calibrated["unchanged"]:
        paragraphs.append(f"These had too few cases, and are as they were: {', '.join(unchanged)}.")
    paragraphs.append(
        "The risks now assume the sample's share of disease, so they hold only if it was drawn "
        "from consecutive or random patients."
    )
    return paragraphs
