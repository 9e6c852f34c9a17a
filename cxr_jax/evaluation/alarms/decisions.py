"""Decisions that say nothing, and thresholds that rest on too few patients."""

import math
from collections.abc import Iterator

from cxr_jax.evaluation.alarms.alarm import Alarm, in_brief
from cxr_jax.evaluation.headline import diseases_in
from cxr_jax.evaluation.numbers import counted
from cxr_jax.files import Json
from cxr_jax.metrics.intervals import exact_binomial
from cxr_jax.tasks.decision import BALANCED, NEVER, SENSITIVITY, SPECIFICITY

FEW_POSITIVES = "few_positives"

_FEWEST_WRONG = 5  # images, for a constant answer to be more than a small set's luck
_FEWEST_PATIENTS = 10
_PATIENTS_BEYOND = 3  # who should lie on the far side of a threshold that meets an aim
_HIGHEST_AIM = 0.99


def _constant_answers(metrics: Json) -> Iterator[str]:
    for name, figures in diseases_in(metrics).items():
        counts = figures["counts"]
        images = sum(counts.values())
        if figures["threshold"] == NEVER:  # `few_positives` names it
            continue
        if not counts["tp"] + counts["fp"] and counts["fn"] >= _FEWEST_WRONG:
            yield f"{name!r} is never predicted, though {counts['fn']} of {images} images have it."
        if not counts["tn"] + counts["fn"] and counts["fp"] >= _FEWEST_WRONG:
            yield f"{name!r} is always predicted, though {counts['fp']} of {images} images lack it."


def one_class(metrics: Json, place: str = "") -> Alarm | None:
    sentences = list(_constant_answers(metrics))
    if not sentences:
        return None
    noun = "finding" if "per_finding" in metrics else "class"
    return Alarm(
        "one_class",
        f"A {noun} is always or never predicted {place}".strip(),
        in_brief(sentences),
        "If the AUC is good, the threshold is at fault: train with report.decision=balanced, or "
        "run `cxr-jax calibrate` at a new site. If it is not, the model has not learnt this.",
    )


def patients_needed(rule: str, aim: float | None) -> int:
    """The fewest patients of a class that a threshold should rest on."""
    if aim is None or rule not in (SENSITIVITY, SPECIFICITY):
        return _FEWEST_PATIENTS
    for_aim = math.ceil(_PATIENTS_BEYOND / (1 - min(aim, _HIGHEST_AIM)) - 1e-9)
    return max(for_aim, _FEWEST_PATIENTS)


def _thin_thresholds(decision: Json) -> Iterator[str]:
    rule, aim, patients = decision["rule"], decision["aim"], decision["patients"]
    needed = patients_needed(rule, aim)
    if rule == BALANCED:
        counts = {f"with {name!r}": count for name, count in patients.items()}
    elif rule == SENSITIVITY:
        counts = {f"with {name!r}": patients[name] for name in decision["cutoffs"]}
    elif rule == SPECIFICITY:
        reached = decision["reached"]
        counts = {
            f"without {name!r}": reached[name]["patients_negative"] if name in reached else 0
            for name in decision["cutoffs"]
        }
    else:  # no threshold was fitted
        return
    for who, count in sorted(counts.items(), key=lambda item: item[1]):
        if count < needed:
            sentence = f"It rests on {counted(count, 'patient')} {who}"
            if aim and count:
                _, low, high = exact_binomial(aim, count)
                sentence += f", so the {rule} of {aim:.0%} could be {low:.0%} to {high:.0%}"
            yield f"{sentence}."


def few_positives(decision: Json) -> Alarm | None:
    sentences = list(_thin_thresholds(decision))
    if not sentences:
        return None
    if unset := [name for name, cutoff in decision["cutoffs"].items() if cutoff == NEVER]:
        sentences.insert(0, f"None could be set for {', '.join(map(repr, unset))}.")
    needed = patients_needed(decision["rule"], decision["aim"])
    return Alarm(
        FEW_POSITIVES,
        "The threshold comes from too few cases",
        in_brief(sentences),
        f"Set it on at least {needed} such patients. Until then, quote the AUC, and sensitivity "
        "and specificity only with their intervals.",
    )
