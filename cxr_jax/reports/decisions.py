"""A model's one decision in words: what counts as the disease, and how it is called."""

from cxr_jax.evaluation.numbers import listed, percent, risk
from cxr_jax.files import Json
from cxr_jax.reports.diseases import class_titles, has_one_threshold
from cxr_jax.tasks.decision import BALANCED, FIXED, LARGEST, NEVER, SENSITIVITY, SPECIFICITY

EACH_FOLDS_OWN = "each fold's own"

_WHY_THE_DISEASE = {
    "config": "{} is the disease, as report.positive says.",
    "names": "{} is the disease, by the classes' names.",
    "assumed": (
        "{} is assumed to be the disease, as the classes' names leave a doubt. "
        "If it is not, set report.positive."
    ),
}
_LABEL_MEANINGS = {
    "absent": "counts as absent",
    "present": "counts as present",
    "uncertain": "counts as uncertain",
    "ignore": "is left out of that finding's training and figures",
}


def describe_threshold(threshold: float | None) -> str:
    return "never called" if threshold == NEVER else risk(threshold)


def _disease(metrics: Json) -> str:
    disease = class_titles(metrics)[metrics["operating_point"]["positive"]]
    return _WHY_THE_DISEASE[metrics["decision"]["positive_source"]].format(disease)


def _call(metrics: Json) -> str:
    rule = metrics["decision"]["rule"]
    point = metrics.get("operating_point")
    if "per_finding" in metrics:
        return "Each finding is called if its risk reaches its own threshold."
    if not point and rule == LARGEST:
        return "The class with the largest probability is called."
    if not point:
        return (
            "Each class's probability is divided by its prevalence, and the largest is called. "
            "This aims at the best mean sensitivity."
        )
    disease = class_titles(metrics)[point["positive"]]
    if has_one_threshold(metrics):
        return f"An image is called {disease} if its risk is {risk(point['threshold'])} or more."
    thresholds = [fold["threshold"] for fold in metrics["folds"]]
    final = metrics["decision"]["cutoffs"][point["positive"]]
    lowest, highest = risk(min(thresholds)), risk(max(thresholds))
    spread = f"is {lowest} in each" if lowest == highest else f"ranges from {lowest} to {highest}"
    return (
        f"An image is called {disease} if its risk reaches its fold's threshold, which {spread}. "
        f"The final model's is {risk(final)}."
    )


def _aim(decision: Json) -> str:
    aims = {
        BALANCED: "aims at the best mean of sensitivity and specificity",
        SENSITIVITY: f"aims at {percent(decision['aim'])} sensitivity",
        SPECIFICITY: f"aims at {percent(decision['aim'])} specificity",
        LARGEST: "takes the likelier answer, whatever a miss costs",
        FIXED: "was given by the user",
    }
    return f"The threshold {aims[decision['rule']]}."


def _evidence(metrics: Json) -> str:
    decision = metrics["decision"]
    if decision["rule"] in (LARGEST, FIXED) or not decision["fitted_on"]:
        return ""
    if "folds" in metrics:
        return "It was set for each fold without that fold's images."
    sentence = f"It was set on {decision['fitted_on']}"
    if "per_finding" in metrics or not decision["patients"]:
        return f"{sentence}."
    titles = class_titles(metrics)
    counts = [f"{count:,} {titles[name]}" for name, count in sorted(decision["patients"].items())]
    return f"{sentence} (patients: {listed(counts)})."


def describe_decision(metrics: Json, *, for_paper: bool = False) -> str:
    """Empty for results from before decisions were stored. A paper needs no word of config keys."""
    if "decision" not in metrics:
        return ""
    decision, point = metrics["decision"], metrics.get("operating_point")
    sentences = [
        _disease(metrics) if point and not for_paper else "",
        _call(metrics),
        _aim(decision) if point or "per_finding" in metrics else "",
        _evidence(metrics),
    ]
    return " ".join(filter(None, sentences))


def describe_labels(blank: str, uncertain: str) -> str:
    """What the keys data.blank and data.uncertain made of a table of findings."""
    return (
        f"A blank label {_LABEL_MEANINGS[blank]}, and an uncertain one "
        f"{_LABEL_MEANINGS[uncertain]}."
    )
