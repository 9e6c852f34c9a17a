"""Plots. Each draws on axes that it is given, so that the report and the papers' figures share them."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from cxr_jax.evaluation.intervals import percentile_interval, resample
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json, replacing
from cxr_jax.metrics.ranking import counts_by_score, roc_auc
from cxr_jax.outputs import SOFTWARE
from cxr_jax.reports.fonts import drawn_names, font_for
from cxr_jax.runs.folder import History

_STYLE: Any = {
    "text.parse_math": False,  # a label may hold dollar signs
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
}
_FORMATS = {"png": {"Software": SOFTWARE}, "svg": {"Creator": SOFTWARE}}
_FALSE_POSITIVE_GRID = np.linspace(0, 1, 101)
_BAND_RESAMPLES = 200


@contextlib.contextmanager
def figure(
    path: Path, rows: int = 1, columns: int = 1, panel: tuple[float, float] = (4.2, 3.4)
) -> Iterator[Any]:
    """Axes (rows, columns), saved on leaving as `path` with the suffixes .png and .svg."""
    with matplotlib.rc_context(_STYLE):
        sheet = Figure((panel[0] * columns, panel[1] * rows), layout="constrained")
        yield sheet.subplots(rows, columns, squeeze=False)
        for text in sheet.findobj(Text):
            if not text.get_text().isascii() and (font := font_for(text.get_text())):
                text.set_fontfamily(font.name)
        for suffix, metadata in _FORMATS.items():
            with replacing(path.with_name(f"{path.name}.{suffix}")) as scratch:
                sheet.savefig(scratch, format=suffix, dpi=150, metadata=metadata)
            sheet.set_layout_engine("none")  # laying it out again would take as long as drawing


def legend_entry(text: str) -> str:
    return f" {text}"  # Matplotlib would hide one that starts with "_"


def draw_history(axes: Sequence[Axes], history: History, title: str = "") -> None:
    epochs = [row["epoch"] for row in history]
    for ax, measure in zip(axes, ("accuracy", "loss"), strict=True):
        for part in ("train", "validation"):
            ax.plot(epochs, [row[f"{part}_{measure}"] for row in history], ".-", label=part)
        ax.set(xlabel="Epoch", ylabel=measure.capitalize(), title=title)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.legend()


def draw_confusion(ax: Axes, metrics: Json, title: str = "") -> None:
    counts = np.array(metrics["confusion_matrix"])
    names = list(drawn_names(metrics["classes"]).values())
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.55 else "black"
        ax.text(column, row, str(count), ha="center", va="center", color=colour)
    ax.set_xticks(range(len(names)), names, rotation=30, ha="right")
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="Predicted", ylabel="True", title=title)


def _roc(
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, from the origin."""
    positives, negatives = counts_by_score(positive, scores, weights)
    hits = np.concatenate([[0], positives.cumsum()])
    false_alarms = np.concatenate([[0], negatives.cumsum()])
    return false_alarms / max(false_alarms[-1], 1), hits / max(hits[-1], 1)


def _roc_band(positive: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The lower and upper curve of a 95% band, from resampling patients."""

    def curves(weights: np.ndarray) -> dict[str, np.ndarray]:
        usable = weights[(weights @ positive > 0) & (weights @ ~positive > 0)]
        drawn = [np.interp(_FALSE_POSITIVE_GRID, *_roc(positive, scores, row)) for row in usable]
        return {"curve": np.reshape(drawn, (-1, len(_FALSE_POSITIVE_GRID)))}

    return np.quantile(resample(curves, groups, _BAND_RESAMPLES)["curve"], [0.025, 0.975], axis=0)


def draw_roc(ax: Axes, predictions: Predictions, target: int, name: str) -> None:
    """One class against the rest."""
    positive = predictions.membership[:, target]
    scores = predictions.probabilities[:, target]
    if positive.all() or not positive.any():
        return
    ones = np.ones(len(scores))
    label = f"{name}: {float(roc_auc(positive, scores, ones)):.3f}"
    aucs = resample(lambda weights: {"auc": roc_auc(positive, scores, weights)}, predictions.groups)
    interval = percentile_interval(aucs["auc"])
    if interval and interval[0] < 1:
        label += f" ({interval[0]:.3f} to {interval[1]:.3f})"
    (line,) = ax.plot(*_roc(positive, scores, ones), label=legend_entry(label))
    low, high = _roc_band(positive, scores, predictions.groups)
    ax.fill_between(_FALSE_POSITIVE_GRID, low, high, color=line.get_color(), alpha=0.12, lw=0)
    ax.set(xlabel="1 − specificity", ylabel="Sensitivity")
    ax.legend(title="AUC (95% interval)", loc="lower right")


def draw_precision_recall(ax: Axes, predictions: Predictions) -> None:
    for target, name in enumerate(drawn_names(predictions.task.classes).values()):
        positive = predictions.membership[:, target]
        if not positive.any():
            continue
        scores = predictions.probabilities[:, target]
        hits, misses = counts_by_score(positive, scores, np.ones(len(scores)))
        precision = hits.cumsum() / (hits + misses).cumsum()
        recall = hits.cumsum() / hits.sum()
        label = legend_entry(f"{name}: {precision @ hits / hits.sum():.3f}")
        ax.step([0, *recall], [precision[0], *precision], where="pre", label=label)
    ax.set(xlabel="Recall", ylabel="Precision", ylim=(0, 1.03))
    ax.legend(title="Average precision", loc="lower left")


def draw_reliability(ax: Axes, calibration: Json) -> None:
    points = [(row["confidence"], row["accuracy"]) for row in calibration["bins"]]
    ax.plot([0, 1], [0, 1], ":", color="grey")
    ax.plot(*zip(*points, strict=True), "o-")
    for row, point in zip(calibration["bins"], points, strict=True):
        ax.annotate(str(row["n"]), point, (0, 6), textcoords="offset points", ha="center", size=7)
    ax.set(xlabel="Confidence (points show their image counts)", ylabel="Accuracy")
    ax.set(xlim=(0, 1.03), ylim=(-0.03, 1.08))


def draw_picture(ax: Axes, pixels: np.ndarray, title: str) -> None:
    ax.imshow(pixels, cmap="gray", vmin=0, vmax=255)
    ax.set_title(title, fontsize=8)
    ax.set_axis_off()
