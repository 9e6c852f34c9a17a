"""Plots. Each draws on axes that it is given, so that the report and the papers' figures share them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cxr_jax.evaluation.curves import roc_band, roc_curve
from cxr_jax.evaluation.numbers import decimal, span
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json
from cxr_jax.metrics import ranking
from cxr_jax.metrics.sample import Cases
from cxr_jax.reports.fonts import drawn_names
from cxr_jax.reports.sheets import figure
from cxr_jax.runs.folder import History

__all__ = ["Axes", "figure"]


def legend_entry(text: str) -> str:
    return f" {text}"  # Matplotlib would hide one that starts with "_"


def draw_history(axes: Sequence[Axes], history: History, title: str = "") -> None:
    """Findings go by their mean AUC, as getting all of an image's right at once says little."""
    score = ("auc", "Mean AUC") if "validation_auc" in history[0] else ("accuracy", "Accuracy")
    epochs = [row["epoch"] for row in history]
    for ax, (measure, name) in zip(axes, (score, ("loss", "Loss")), strict=True):
        for part, colour in (("train", "C0"), ("validation", "C1")):
            values = [row.get(f"{part}_{measure}", np.nan) for row in history]
            if not np.isnan(np.array(values, float)).all():
                ax.plot(epochs, values, ".-", color=colour, label=part)
        ax.set(xlabel="Epoch", ylabel=name, title=title)
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        ax.legend(loc="upper right" if measure == "loss" else "lower right")


def draw_confusion(
    ax: Axes, metrics: Json, title: str = "", drawn: Mapping[str, str] | None = None
) -> None:
    counts = np.array(metrics["confusion_matrix"])
    names = list((drawn or drawn_names(metrics["classes"])).values())
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    edges = np.arange(len(names) + 1) - 0.5
    ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.55 else "black"
        ax.text(column, row, str(count), ha="center", va="center", color=colour)
    ax.set_xticks(range(len(names)), names, rotation=30, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="Predicted", ylabel="True", title=title, aspect="equal", ylim=edges[[-1, 0]])


def draw_roc_curve(ax: Axes, cases: Cases, label: str) -> Any:
    """The curve in its 95% band. Returns its colour."""
    curve, band = roc_curve(cases), roc_band(cases)
    (line,) = ax.plot(curve.false_positive_rate, curve.sensitivity, label=label)
    ax.fill_between(*band, color=line.get_color(), alpha=0.15, lw=0)
    ax.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return line.get_color()


def draw_roc(ax: Axes, predictions: Predictions, target: int, name: str) -> None:
    """One class against the rest, with its AUC in the legend."""
    cases = predictions.sample.cases(target)
    if not cases.has_both_kinds:
        return
    auc = ranking.auc(cases)
    label = f"{name}: {decimal(auc.value)} ({span(auc.interval, decimal)})"
    draw_roc_curve(ax, cases, legend_entry(label))
    ax.legend(title="AUC (95% interval)", loc="lower right")


def draw_picture(ax: Axes, pixels: np.ndarray, title: str) -> None:
    ax.imshow(pixels, cmap="gray", vmin=0, vmax=255)
    ax.set_title(title, fontsize=8)
    ax.set_axis_off()
