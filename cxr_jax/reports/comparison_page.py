"""The page of a comparison, with everyone's ROC curve on the same axes."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes

from cxr_jax.evaluation import numbers, wording
from cxr_jax.evaluation.contenders import Lineup
from cxr_jax.evaluation.curves import roc_band, roc_curve
from cxr_jax.files import Json, absolute
from cxr_jax.metrics import diagnostic, ranking
from cxr_jax.reports import comparison_text
from cxr_jax.reports.comparison_text import letter
from cxr_jax.reports.fonts import drawn_names
from cxr_jax.reports.pages import data_uri, write_pages
from cxr_jax.reports.sheets import COLOURS, Margins, panels

_MOST_BANDS = 3  # more would hide each other
_PANELS_ACROSS = 3
_LINES = ("-", "--", "-.", ":")  # tell the curves apart in grey print too
_MARKERS = "osD^v"


def draw_rocs(ax: Axes, lineup: Lineup, column: int) -> None:
    """Each contender's curve and operating point. One with only decisions gets error bars."""
    ax.plot([0, 1], [0, 1], ":", color="grey", lw=0.8)
    for index, contender in enumerate(lineup.contenders):
        cases = contender.sample.cases(column)
        colour, marker = COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)]
        if contender.has_risks:
            auc, curve = ranking.auc(cases), roc_curve(cases)
            interval = numbers.span(auc.interval, numbers.decimal)
            label = f"{letter(index)}: AUC {numbers.decimal(auc.value)} ({interval})"
            line = _LINES[index % len(_LINES)]
            ax.plot(curve.false_positive_rate, curve.sensitivity, line, color=colour, label=label)
            if lineup.positive and len(lineup.contenders) <= _MOST_BANDS:
                ax.fill_between(*roc_band(cases), color=colour, alpha=0.12, lw=0)
        if contender.has_decisions:
            x, y = diagnostic.specificity(cases).complement(), diagnostic.sensitivity(cases)
            label = "" if contender.has_risks else f"{letter(index)}: decisions only"
            ax.plot(x.value, y.value, marker, color=colour, mec="black", label=label, zorder=3)
            if not contender.has_risks:
                ax.hlines(y.value, x.low, x.high, colour, lw=1)
                ax.vlines(x.value, y.low, y.high, colour, lw=1)
    ax.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    size = 8 if lineup.positive else 6.5
    ax.legend(loc="lower right", borderaxespad=0.2, fontsize=size, frameon=True, edgecolor="none")


def _roc_figure(folder: Path, lineup: Lineup) -> str | None:
    """A panel for each disease that some images have and others lack."""
    classes, sample = lineup.task.classes, lineup.contenders[0].sample
    columns = [classes.index(lineup.positive)] if lineup.positive else range(len(classes))
    columns = [column for column in columns if sample.cases(column).has_both_kinds]
    if not columns:
        return None
    names = list(drawn_names(classes).values())
    side = 3.6 if lineup.positive else 2.2
    with panels(
        folder / "roc", len(columns), _PANELS_ACROSS, (side, side), Margins(top=0.3)
    ) as axes:
        for ax, column in zip(axes, columns, strict=True):
            draw_rocs(ax, lineup, column)
            ax.set_title(names[column])
    return data_uri((folder / "roc.png").read_bytes(), "png")


def _short_names(paths: Sequence[str]) -> list[str]:
    """As little of each path as tells them apart."""
    parts = [absolute(path).parts for path in paths]
    for depth in range(1, max(map(len, parts)) + 1):
        names = [str(Path(*each[-depth:])) for each in parts]
        if len(set(names)) == len(set(parts)):
            break
    return names


def write_comparison(
    folder: Path, lineup: Lineup, comparisons: Sequence[Json], *, on_other_data: bool
) -> None:
    names = _short_names([contender.answers.name for contender in lineup.contenders])
    contenders = [
        {"letter": letter(index), "name": name, "kind": each.answers.kind, "notes": each.notes}
        for index, (name, each) in enumerate(zip(names, lineup.contenders, strict=True))
    ]
    pairs = [
        {
            "letter": letter(index),
            "verdict": comparison_text.verdict(comparison, letter(index)),
            "rows": comparison_text.overall_rows(comparison),
            "breakdown": comparison_text.breakdown_rows(comparison),
        }
        for index, comparison in enumerate(comparisons, start=1)
    ]
    write_pages(
        folder,
        "comparison",
        contenders=contenders,
        pairs=pairs,
        images=comparison_text.describe_images(comparisons[0]),
        on_other_data=on_other_data,
        roc=_roc_figure(folder / "figures", lineup),
        methods=f"{wording.COMPARISON} {wording.INTERVALS}",
    )
