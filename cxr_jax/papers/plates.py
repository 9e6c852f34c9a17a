"""The papers' figures, drawn from finished runs. Those of single runs use the first one."""

from pathlib import Path

import numpy as np
from matplotlib.cm import ScalarMappable

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.dealing import evenly_spread
from cxr_jax.data.decode import read_mask
from cxr_jax.data.sources import local_copy, read_masks
from cxr_jax.errors import UserError
from cxr_jax.files import absolute
from cxr_jax.inference.explanation import Explanation
from cxr_jax.inference.predictor import Predictor
from cxr_jax.inference.restoring import restore
from cxr_jax.papers import published
from cxr_jax.papers.features import principal_components
from cxr_jax.papers.study import Study
from cxr_jax.papers.tables import outcome_counts, positive_class, positive_rates
from cxr_jax.preprocess.resizing import resize_mask
from cxr_jax.preprocess.view import View
from cxr_jax.reports import figures
from cxr_jax.reports.fonts import drawn_names
from cxr_jax.reports.overlays import COLOURS, EMPTY, TITLES, overlay
from cxr_jax.runs.folder import RunFolder
from cxr_jax.workflows.reopening import open_part
from cxr_jax.workflows.saved import saved_predictions

_PICTURE = (2.3, 2.4)
_EXAMPLES = 4


def _title(name: str) -> str:
    return published.NETWORKS_2[name][0] if name in published.NETWORKS_2 else name


def _first_runs(study: Study) -> dict[str, RunFolder]:
    return {_title(name): runs[0] for name, runs in study.finished().items()}


def convergence(study: Study, path: Path) -> None:
    runs = _first_runs(study)
    with figures.figure(path, len(runs), 2) as axes:
        for row, (title, run) in zip(axes, runs.items(), strict=True):
            figures.draw_history(row, run.history(), title)


def confusions(study: Study, path: Path) -> None:
    runs = _first_runs(study)
    with figures.figure(path, 1, len(runs)) as axes:
        for ax, (title, run) in zip(axes[0], runs.items(), strict=True):
            figures.draw_confusion(ax, run.results(), title)


def _draw_map(ax: figures.Axes, explanation: Explanation, name: str, title: str) -> None:
    title += f" ({EMPTY})" if name in explanation.empty else ""
    figures.draw_picture(ax, overlay(explanation.image, explanation.maps[name]), title)


def _colour_bar(axes: np.ndarray) -> None:
    axes[0, 0].figure.colorbar(
        ScalarMappable(cmap=COLOURS), ax=axes, shrink=0.5, label="Importance"
    )


def _class_names(run: RunFolder) -> dict[str, str]:
    return drawn_names(run.record().model.task.classes)


def _explain(predictor: Predictor, view: np.ndarray, label: str) -> Explanation:
    return next(predictor.explain_views([View(view)], [predictor.class_index(label)]))


def maps_by_class(study: Study, path: Path) -> None:
    """For each class, the test image that the model puts in it most confidently among its own."""
    (run,) = _first_runs(study).values()
    predictions, data = saved_predictions(run), open_part(run, "test")
    predictor, names = restore(run.path), _class_names(run)
    present = np.flatnonzero(predictions.membership.any(0))
    own_probabilities = np.where(predictions.membership, predictions.probabilities, -1)
    views = data.read(own_probabilities.argmax(0)[present])
    with figures.figure(path, len(present), 4, _PICTURE) as axes:
        for row, target, view in zip(axes, present, views, strict=True):
            explanation = _explain(predictor, view, predictor.classes[target])
            figures.draw_picture(row[0], view, names[explanation.label])
            for ax, name in zip(row[1:], explanation.names, strict=False):
                _draw_map(ax, explanation, name, TITLES[name])
        _colour_bar(axes)


def missed_by_all(study: Study, path: Path) -> None:
    runs = _first_runs(study)
    first = next(iter(runs.values()))
    correct = [saved_predictions(run).correct for run in runs.values()]
    missed = np.flatnonzero(~np.any(correct, 0))
    shown = missed[evenly_spread(len(missed), _EXAMPLES)]
    data, names = open_part(first, "test"), _class_names(first)
    with figures.figure(path, 1, _EXAMPLES, _PICTURE) as axes:
        title = f"{len(missed)} of {len(data)} test images are missed by {' and '.join(runs)}"
        axes[0, 0].figure.suptitle(title)
        for ax in axes[0]:
            ax.set_axis_off()
        for ax, row, view in zip(axes[0], shown, data.read(shown), strict=False):
            figures.draw_picture(ax, view, f"Truly {names[data.labels[row]]}")


def _bars(
    ax: figures.Axes, study: Study, series: dict[str, list[float]], title: str, digits: int
) -> None:
    names = [_title(name) for name in study.finished()]
    for n, (label, values) in enumerate(series.items()):
        ax.bar_label(
            ax.barh(np.arange(len(names)) + 0.4 * n, values, 0.4, label=label),
            fmt=f"%.{digits}f",
            padding=2,
            fontsize=8,
        )
    ax.set_yticks(np.arange(len(names)) + 0.2, names)
    ax.invert_yaxis()
    ax.margins(x=0.12)
    ax.set_xlabel(title)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)


def errors_by_model(study: Study, path: Path) -> None:
    tp, fp, fn, tn = np.array(
        [
            np.mean([outcome_counts(run.results()) for run in runs], 0)
            for runs in study.finished().values()
        ]
    ).T
    with figures.figure(path, 1, 2) as axes:
        _bars(
            axes[0, 0],
            study,
            {"True positives": tp, "True negatives": tn},
            "Correct test images",
            1,
        )
        _bars(
            axes[0, 1],
            study,
            {"False negatives": fn, "False positives": fp},
            "Misclassified test images",
            1,
        )


def rates_by_model(study: Study, path: Path) -> None:
    series = {
        title: [
            float(np.mean([positive_rates(run.results())[rate] for run in runs]))
            for runs in study.finished().values()
        ]
        for title, rate in (("Sensitivity", "recall"), ("Precision", "precision"))
    }
    with figures.figure(path, panel=(6, 4.5)) as axes:
        _bars(axes[0, 0], study, series, "Positive class", 3)


def _lesion_masks(study: Study, data: Dataset) -> dict[int, str]:
    """The mask of each row that has one."""
    manifest = study.request.marks or local_copy("regions_covid")
    marks = read_masks(absolute(manifest)) if manifest else {}
    masks = ({**e.metadata, **marks.get(e.path, {})}.get("lesion_mask") for e in data.examples)
    return {row: mask for row, mask in enumerate(masks) if mask}


def maps_beside_marks(study: Study, path: Path) -> None:
    runs = _first_runs(study)
    first = next(iter(runs.values()))
    data, names = open_part(first, "test"), _class_names(first)
    masks = _lesion_masks(study, data)
    if not masks:
        raise UserError(
            "No test image has a lesion mask. Give a manifest with a lesion_mask column as --marks."
        )
    marked = list(masks)[:_EXAMPLES]
    predictors = {title: restore(run.path) for title, run in runs.items()}
    with figures.figure(path, len(marked), 2 + len(runs), _PICTURE) as axes:
        for panels, row, view in zip(axes, marked, data.views(marked), strict=True):
            label = data.labels[row]
            figures.draw_picture(panels[0], view, names[label])
            figures.draw_picture(panels[1], view, "Marked lesions")
            mask = resize_mask(read_mask(masks[row]), view.shape)
            panels[1].contour(mask, [0.5], colors="yellow", linewidths=1)
            for ax, (title, predictor) in zip(panels[2:], predictors.items(), strict=True):
                _draw_map(ax, _explain(predictor, view, label), "gradcam", title)
        _colour_bar(axes)


def feature_spaces(study: Study, path: Path) -> None:
    runs = _first_runs(study)
    with figures.figure(path, 1, len(runs)) as axes:
        for ax, (title, run) in zip(axes[0], runs.items(), strict=True):
            (points, labels), variance = principal_components(run)
            for target, name in enumerate(_class_names(run).values()):
                ax.scatter(*points[labels == target].T, s=9, label=figures.legend_entry(name))
            ax.set(
                title=title,
                xlabel=f"PC 1 ({variance[0]:.1%} of variance)",
                ylabel=f"PC 2 ({variance[1]:.1%})",
            )
            ax.legend()


def roc_by_model(study: Study, path: Path) -> None:
    with figures.figure(path, panel=(6, 5)) as axes:
        for title, run in _first_runs(study).items():
            predictions = saved_predictions(run)
            figures.draw_roc(
                axes[0, 0], predictions, positive_class(predictions.task.classes), title
            )
