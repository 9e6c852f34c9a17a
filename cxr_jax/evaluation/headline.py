"""The few figures that open a report, a summary or a model card."""

from typing import NamedTuple

from cxr_jax.files import Json
from cxr_jax.metrics import TITLES
from cxr_jax.metrics.intervals import Interval


class Figure(NamedTuple):
    name: str
    title: str
    value: float | None
    interval: Interval
    counts: tuple[int, int] | None = None  # how many images were right, and of how many


def _figure(
    source: Json, name: str, counts: tuple[int, int] | None = None, title: str = ""
) -> Figure:
    interval = (source.get("intervals") or {}).get(name)
    return Figure(name, title or TITLES[name], source.get(name), interval, counts)


def diseases_in(metrics: Json) -> dict[str, Json]:
    """The figures of the disease, of each finding, or else of each class against the rest."""
    if point := metrics.get("operating_point"):
        return {point["positive"]: point}
    return metrics.get("per_finding") or metrics.get("per_class") or {}


def figures_by_disease(metrics: Json) -> dict[str, Json]:
    """As `diseases_in`, but empty for results from before a disease had all its figures."""
    return {name: own for name, own in diseases_in(metrics).items() if "counts" in own}


def disease_headline(figures: Json) -> list[Figure]:
    """AUC, sensitivity and specificity of an operating point, a class or a finding."""
    counts = figures["counts"]
    return [
        _figure(figures, "auc"),
        _figure(figures, "sensitivity", (counts["tp"], counts["tp"] + counts["fn"])),
        _figure(figures, "specificity", (counts["tn"], counts["tn"] + counts["fp"])),
    ]


def headline_of(metrics: Json) -> list[Figure]:
    """The headline of a metrics.json of any version, or of a subgroup in it. The AUC is first."""
    if metrics.get("operating_point"):
        return disease_headline(metrics["operating_point"])
    is_mean = "per_finding" in metrics or len(metrics.get("classes", ())) > 2
    figures = [
        _figure(metrics, "auc", title="Mean AUC" if is_mean else ""),
        _figure(metrics, "balanced_accuracy"),
    ]
    # Getting all of an image's findings right at once says little.
    if "per_finding" not in metrics and metrics.get("accuracy") is not None:
        images = metrics.get("n")
        counts = (round(metrics["accuracy"] * images), images) if images else None
        figures.append(_figure(metrics, "accuracy", counts))
    return figures
