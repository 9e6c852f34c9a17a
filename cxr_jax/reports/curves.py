"""A report's ROC, precision-recall, calibration and decision curves."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cxr_jax.evaluation import curves
from cxr_jax.evaluation.numbers import decimal, span
from cxr_jax.reports.diseases import Disease
from cxr_jax.reports.figures import draw_roc_curve, legend_entry
from cxr_jax.reports.sheets import Margins, panels

MOST_PANELS = 24
_MOST_OVERLAID = 4  # more get a panel each
_ONE_PANEL, _SMALL_PANEL = (2.9, 2.9), (1.6, 1.6)  # inches
_GUIDE: dict[str, Any] = {"color": "grey", "linestyle": ":", "linewidth": 1}
_RISK_LIMITS = (0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 1.0)

type Plot = Callable[[Axes, Sequence[Disease]], None]


def _label(disease: Disease, among: Sequence[Disease], text: str) -> str:
    """A curve that is alone in its panel is named by the title."""
    return legend_entry(f"{disease.drawn}: {text}" if len(among) > 1 else text)


def _estimate(disease: Disease, name: str) -> str:
    interval = span(disease.figures["intervals"][name], decimal)
    value = decimal(disease.figures[name])
    return f"{value} ({interval})" if interval else value


def _legend(ax: Axes, place: Any, *, with_lines: bool = True) -> None:
    length = 1.5 if with_lines else 0
    legend = ax.legend(
        loc=place, handlelength=length, handletextpad=0.4, borderaxespad=0, fontsize=7
    )
    for line in legend.get_lines():
        line.set_visible(with_lines)


def _limit_for(highest: float) -> float:
    """The end of a risk axis, which a rare finding would otherwise leave almost empty."""
    return next((limit for limit in _RISK_LIMITS if highest <= limit), 1.0)


def roc(ax: Axes, diseases: Sequence[Disease]) -> None:
    ax.plot([0, 1], [0, 1], **_GUIDE)
    for disease in diseases:
        label = _label(disease, diseases, f"AUC {_estimate(disease, 'auc')}")
        colour = draw_roc_curve(ax, disease.cases, label)
        point = (1 - disease.figures["specificity"], disease.figures["sensitivity"])
        ax.plot(*point, "o", color=colour, markeredgecolor="black", clip_on=False, zorder=3)
    _legend(ax, "lower right", with_lines=len(diseases) > 1)


def precision_recall(ax: Axes, diseases: Sequence[Disease]) -> None:
    for disease in diseases:
        recall, precision = curves.precision_recall_curve(disease.cases)
        label = _label(disease, diseases, f"AP {_estimate(disease, 'average_precision')}")
        (line,) = ax.step(np.r_[0, recall], np.r_[precision[0], precision], label=label)
        ax.axhline(disease.figures["prevalence"], **{**_GUIDE, "color": line.get_color()})
    ax.set(xlabel="Sensitivity (recall)", ylabel="PPV (precision)")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    is_rare = max(disease.figures["average_precision"] for disease in diseases) < 0.5
    _legend(ax, "upper right" if is_rare else "lower left", with_lines=len(diseases) > 1)


def reliability(ax: Axes, diseases: Sequence[Disease]) -> None:
    ax.plot([0, 1], [0, 1], **_GUIDE)
    highest = 0.0
    for disease in diseases:
        groups = curves.risk_groups(disease.cases)
        label = legend_entry(disease.drawn)
        (line,) = ax.plot(groups.predicted, groups.observed, "o-", ms=4, lw=1, label=label)
        ax.vlines(groups.predicted, groups.low, groups.high, line.get_color(), lw=0.8, alpha=0.6)
        highest = max(highest, groups.predicted.max(), groups.high.max())
    limits = _limit_for(highest) * np.array([-0.02, 1.02])
    ax.set(xlabel="Predicted risk", ylabel="Observed risk", xlim=limits, ylim=limits)
    if len(diseases) > 1:
        _legend(ax, "upper left")


def decision_curve(ax: Axes, diseases: Sequence[Disease]) -> None:
    for disease in diseases:
        benefit = curves.net_benefit(disease.cases)
        label = legend_entry(disease.drawn if len(diseases) > 1 else "Model")
        (line,) = ax.plot(benefit.thresholds, benefit.model, label=label)
        label = legend_entry("Treat all") if disease is diseases[-1] else ""
        ax.plot(benefit.thresholds, benefit.treat_all, "--", c=line.get_color(), lw=1, label=label)
    ax.axhline(0, label=legend_entry("Treat none"), **_GUIDE)
    prevalence = max(disease.figures["prevalence"] for disease in diseases)
    ax.set(xlabel="Threshold risk", ylabel="Net benefit")
    ax.set(
        xlim=(0, max(0.1, _limit_for(5 * prevalence))), ylim=(-0.2 * prevalence, 1.3 * prevalence)
    )
    _legend(ax, "upper right")


def _thin_ticks(ax: Axes) -> None:
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        axis.set_major_formatter("{x:g}")


def drawable(diseases: Sequence[Disease]) -> list[Disease]:
    """Those with cases of both kinds, and of very many only the commonest."""
    possible = [disease for disease in diseases if disease.cases.has_both_kinds]
    commonest = sorted(possible, key=lambda disease: -disease.figures["n_positive"])[:MOST_PANELS]
    return sorted(commonest, key=lambda disease: disease.column)


def draw_curves(path: Path, plot: Plot, diseases: Sequence[Disease]) -> None:
    if is_overlaid(diseases):
        groups, size = [diseases], _ONE_PANEL
    else:
        groups, size = [[disease] for disease in diseases], _SMALL_PANEL
    with panels(path, len(groups), 4, size, Margins(left=0.72, top=0.3)) as axes:
        for ax, group in zip(axes, groups, strict=True):
            plot(ax, group)
            if len(group) == 1:
                ax.set_title(group[0].drawn)
            if len(groups) > 1:
                _thin_ticks(ax)


def is_overlaid(diseases: Sequence[Disease]) -> bool:
    return len(diseases) <= _MOST_OVERLAID
