"""Whether a model does far worse at another site than on its own data, beyond what luck explains."""

import math
import statistics
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from cxr_jax.evaluation.alarms.alarm import Alarm, in_brief
from cxr_jax.evaluation.headline import diseases_in
from cxr_jax.files import Json

_FALSE_ALARMS = 0.01
_SHARE_KEPT = 0.5  # of the lead over chance, below which a figure has collapsed
_LARGE_FALL = 0.25  # of a sensitivity or specificity that ends under a half
_RATES = ("sensitivity", "specificity")

_RANKING_ADVICE = (
    "The model ranks these images much worse, which no threshold mends. Check that the labels mean "
    "the same, and train on several sites, with a model that sees only the lungs or the chest."
)
_THRESHOLD_ADVICE = (
    "The threshold does not suit this site. Set it on a labelled sample from there with "
    "`cxr-jax calibrate`, and evaluate the result on the other images."
)
_CALIBRATED_ADVICE = (
    "The threshold does not suit these images, though the model was calibrated. Check that its sample "
    "came from the same site and kind of patient, and calibrate on a larger one."
)


class Measure(NamedTuple):
    value: float
    variance: float


def _rate(value: float, count: int) -> Measure:
    inside = (value * count + 1) / (count + 2)  # a perfect score is uncertain too
    return Measure(value, inside * (1 - inside) / count)


def _auc(value: float, positives: int, negatives: int) -> Measure:
    """With Hanley and McNeil's variance, as a stored result keeps no more than these counts."""
    fewest = min(positives, negatives)
    area = (value * fewest + 0.5) / (fewest + 1)
    of_positives = (positives - 1) * (area / (2 - area) - area**2)
    of_negatives = (negatives - 1) * (2 * area**2 / (1 + area) - area**2)
    variance = (area * (1 - area) + of_positives + of_negatives) / (positives * negatives)
    return Measure(value, variance)


class Standing(NamedTuple):
    """How well one disease is told from the rest. A figure is None where it is not known."""

    auc: Measure | None
    sensitivity: Measure | None
    specificity: Measure | None

    @classmethod
    def of(cls, figures: Json) -> Self:
        positives, negatives = figures["patients_positive"], figures["patients_negative"]
        auc, sensitivity, specificity = (figures.get(name) for name in cls._fields)
        return cls(
            None if auc is None else _auc(auc, positives, negatives),
            None if sensitivity is None else _rate(sensitivity, positives),
            None if specificity is None else _rate(specificity, negatives),
        )

    @property
    def balanced_accuracy(self) -> Measure | None:
        if not (self.sensitivity and self.specificity):
            return None
        value = (self.sensitivity.value + self.specificity.value) / 2
        return Measure(value, (self.sensitivity.variance + self.specificity.variance) / 4)


def _has_fallen(home: Measure, away: Measure, deviations: float) -> bool:
    return home.value - away.value > deviations * math.sqrt(home.variance + away.variance)


def _lost_its_lead(home: Measure | None, away: Measure | None, deviations: float) -> bool:
    if not (home and away and _has_fallen(home, away, deviations)):
        return False
    return away.value - 0.5 < _SHARE_KEPT * (home.value - 0.5)


def _fails_most(home: Measure | None, away: Measure | None, deviations: float) -> bool:
    if not (home and away and _has_fallen(home, away, deviations)):
        return False
    return away.value < min(0.5, home.value - _LARGE_FALL)


def _changes(home: Standing, away: Standing) -> Iterator[str]:
    if home.auc and away.auc:
        yield f"the AUC went from {home.auc.value:.2f} to {away.auc.value:.2f}"
    for name in _RATES:
        before, after = getattr(home, name), getattr(away, name)
        if before and after:
            yield f"{name} from {before.value:.0%} to {after.value:.0%}"


def collapse(home: Mapping[str, Json], basis: str, metrics: Json, place: str) -> Alarm | None:
    """`home` has each disease's figures on the model's own data, which `basis` names in words."""
    away = {name: figures for name, figures in diseases_in(metrics).items() if name in home}
    sentences, ranks_badly = [], False
    for name, figures in away.items():
        deviations = statistics.NormalDist().inv_cdf(1 - _FALSE_ALARMS / len(away))
        before, after = Standing.of(home[name]), Standing.of(figures)
        lost_ranking = _lost_its_lead(before.auc, after.auc, deviations)
        lost_decision = (
            _lost_its_lead(before.balanced_accuracy, after.balanced_accuracy, deviations)
            or _fails_most(before.sensitivity, after.sensitivity, deviations)
            or _fails_most(before.specificity, after.specificity, deviations)
        )
        if lost_ranking or lost_decision:
            sentences.append(f"For {name!r}, {', '.join(_changes(before, after))}.")
            ranks_badly |= lost_ranking
    if not sentences:
        return None
    threshold_advice = _CALIBRATED_ADVICE if metrics.get("calibrated") else _THRESHOLD_ADVICE
    return Alarm(
        "collapse",
        f"The model collapses {place}",
        f"It does far worse than on {basis}. {in_brief(sentences)}",
        _RANKING_ADVICE if ranks_badly else threshold_advice,
    )


def _home_figures(results: Json) -> dict[str, Json]:
    """A result's figures by disease. The first release stored them by class, without patients."""
    return {
        name: {
            "sensitivity": figures.get("recall"),
            "patients_positive": figures["n"],
            "patients_negative": results["n"] - figures["n"],
            **figures,
        }
        for name, figures in diseases_in(results).items()
    }


def _rule_of(results: Json) -> tuple[str, float | None]:
    decision = results.get("decision", {"rule": "largest", "aim": None})
    return decision["rule"], decision["aim"]


def against_held_out(metrics: Json, place: str) -> Alarm | None:
    """Against the predictions that the model's threshold was set on."""
    decision = metrics["decision"]
    return collapse(decision["reached"], f"the {decision['fitted_on']}", metrics, place)


def against_own_results(metrics: Json) -> Alarm | None:
    """For an evaluation on other data."""
    internal, place = metrics["internal"], "on this set"
    # Results that had collapsed themselves are no standard to meet.
    if not internal or any(alarm["kind"] == "collapse" for alarm in internal.get("alarms", ())):
        return against_held_out(metrics, place)
    home = _home_figures(internal)
    if _rule_of(internal) != _rule_of(metrics):  # the rates were meant to differ
        home = {name: figures | dict.fromkeys(_RATES) for name, figures in home.items()}
    return collapse(home, "its own data", metrics, place)
