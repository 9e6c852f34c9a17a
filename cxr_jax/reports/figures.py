"""Plots. Each draws on axes that it is given, so that the report and the papers' figures share them."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cxr_jax.evaluation.intervals import percentile_interval, resample
from cxr_jax.evaluation.metrics import counts_by_score, roc_auc
from cxr_jax.evaluation.scoring import Predictions
from cxr_jax.files import replacing

_STYLE: Any = {
    "text.parse_math": False,  # a label may hold dollar signs
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
}
_FALSE_POSITIVE_GRID = np.linspace(0, 1, 101)


def short(text: str, width: int = 24) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


@contextlib.contextmanager
def figure(
    path: Path, rows: int = 1, columns: int = 1, panel: tuple[float, float] = (4.2, 3.4)
) -> Iterator[Any]:
    """Axes (rows, columns), saved on leaving as `path` with the suffixes .png and .svg."""
    with matplotlib.rc_context(_STYLE):
        sheet = Figure((panel[0] * columns, panel[1] * rows), layout="constrained")
        yield sheet.subplots(rows, columns, squeeze=False)
        for suffix in ("png", "svg"):
            with replacing(path.with_name(f"{path.name}.{suffix}")) as scratch:
                sheet.savefig(scratch, format=suffix, dpi=150)


def draw_history(axes: Sequence[Axes], history: list[dict[str, float]], title: str = "") -> None:
    for ax, measure in zip(axes, ("accuracy", "loss"), strict=True):
        for part in ("train", "validation"):
            ax.plot(
                [row["epoch"] for row in history],
                [row[f"{part}_{measure}"] for row in history],
                ".-",
                label=part,
            )
        ax.set(xlabel="Epoch", ylabel=measure.capitalize(), title=title)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.legend()


def draw_confusion(ax: Axes, metrics: dict[str, Any], title: str = "") -> None:
    counts, names = (
        np.array(metrics["confusion_matrix"]),
        [short(label) for label in metrics["classes"]],
    )
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        ax.text(
            column,
            row,
            str(count),
            ha="center",
            va="center",
            color="white" if shares[row, column] > 0.55 else "black",
        )
    ax.set_xticks(range(len(names)), names, rotation=30, ha="right")
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="Predicted", ylabel="True", title=title)


def _roc(
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    hits, misses = (
        np.concatenate([[0], counts.cumsum()])
        for counts in counts_by_score(positive, scores, weights)
    )
    return misses / max(misses[-1], 1), hits / max(hits[-1], 1)


def draw_roc(ax: Axes, predictions: Predictions, target: int, name: str) -> None:
    """One class against the rest, with a 95% band from resampling patients."""
    positive, scores = predictions.labels == target, predictions.probabilities[:, target]
    if positive.all() or not positive.any():
        return

    def curves(weights: np.ndarray) -> dict[str, np.ndarray]:
        usable = weights[(weights @ positive > 0) & (weights @ ~positive > 0)]
        return {
            "curve": np.reshape(
                [np.interp(_FALSE_POSITIVE_GRID, *_roc(positive, scores, w)) for w in usable],
                (-1, len(_FALSE_POSITIVE_GRID)),
            )
        }

    ones = np.ones(len(scores))
    label = f"{short(name)}: {float(roc_auc(positive, scores, ones)):.3f}"
    interval = percentile_interval(
        resample(lambda w: {"auc": roc_auc(positive, scores, w)}, predictions.groups)["auc"]
    )
    label += f" ({interval[0]:.3f} to {interval[1]:.3f})" if interval and interval[0] < 1 else ""
    (line,) = ax.plot(
        *_roc(positive, scores, ones), label=f" {label}"
    )  # a leading "_" would hide it
    low, high = np.quantile(
        resample(curves, predictions.groups, 200)["curve"], [0.025, 0.975], axis=0
    )
    ax.fill_between(
        _FALSE_POSITIVE_GRID, low, high, color=line.get_color(), alpha=0.12, linewidth=0
    )
    ax.set(xlabel="1 − specificity", ylabel="Sensitivity")
    ax.legend(title="AUC (95% interval)", loc="lower right")


def draw_precision_recall(ax: Axes, predictions: Predictions) -> None:
    for target in np.unique(predictions.labels):
        hits, misses = counts_by_score(
            predictions.labels == target,
            predictions.probabilities[:, target],
            np.ones(len(predictions.labels)),
        )
        precision, recall = hits.cumsum() / (hits + misses).cumsum(), hits.cumsum() / hits.sum()
        label = f" {short(predictions.classes[target])}: {precision @ hits / hits.sum():.3f}"
        ax.step([0, *recall], [precision[0], *precision], where="pre", label=label)
    ax.set(xlabel="Recall", ylabel="Precision", ylim=(0, 1.03))
    ax.legend(title="Average precision", loc="lower left")


def draw_reliability(ax: Axes, calibration: dict[str, Any]) -> None:
    bins = calibration["bins"]
    ax.plot([0, 1], [0, 1], ":", color="grey")
    ax.plot([b["confidence"] for b in bins], [b["accuracy"] for b in bins], "o-")
    for b in bins:
        ax.annotate(
            str(b["n"]),
            (b["confidence"], b["accuracy"]),
            xytext=(0, 6),
            textcoords="offset points",
            ha="center",
            fontsize=7,
        )
    ax.set(
        xlabel="Confidence (points show their image counts)",
        ylabel="Accuracy",
        xlim=(0, 1.03),
        ylim=(-0.03, 1.08),
    )


def draw_picture(ax: Axes, pixels: np.ndarray, title: str) -> None:
    ax.imshow(pixels, cmap="gray", vmin=0, vmax=255)
    ax.set_title(title, fontsize=8)
    ax.set_axis_off()
