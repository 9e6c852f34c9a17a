"""The papers' figures, drawn from finished runs. Those of single runs use the first one."""

from pathlib import Path

import numpy as np
from matplotlib.cm import ScalarMappable

from cxr_jax.data.sources.listing import local_copy
from cxr_jax.data.sources.manifest import read_manifest
from cxr_jax.errors import UserError
from cxr_jax.experiment.selecting import open_part
from cxr_jax.explain.checks import read_mask
from cxr_jax.explain.overlays import COLOURS, EMPTY, TITLES, overlay
from cxr_jax.files import absolute
from cxr_jax.papers import published
from cxr_jax.papers.features import principal_components
from cxr_jax.papers.study import Study
from cxr_jax.papers.tables import outcome_counts, positive_class, positive_rates
from cxr_jax.reports import figures
from cxr_jax.runs.classifier import Explanation
from cxr_jax.runs.folder import RunFolder
from cxr_jax.runs.restoring import restore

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


def maps_by_class(study: Study, path: Path) -> None:
    """For each class, the test image that the model puts in it most confidently among its own."""
    (run,) = _first_runs(study).values()
    predictions, (data, rows), classifier = (
        run.predictions(),
        open_part(run, "test"),
        restore(run.path),
    )
    present = np.unique(predictions.labels)
    with figures.figure(path, len(present), 4, _PICTURE) as axes:
        for row, target in zip(axes, present, strict=True):
            best = np.where(
                predictions.labels == target, predictions.probabilities[:, target], -1
            ).argmax()
            (explanation,) = classifier.explain(
                list(data.images(rows[[best]])), predictions.classes[target]
            )
            figures.draw_picture(row[0], explanation.image, figures.short(explanation.label))
            for ax, name in zip(row[1:], explanation.maps, strict=False):
                _draw_map(ax, explanation, name, TITLES[name])
        _colour_bar(axes)


def missed_by_all(study: Study, path: Path) -> None:
    runs = _first_runs(study)
    results = [run.predictions() for run in runs.values()]
    missed = np.flatnonzero(~np.any([p.correct for p in results], 0))
    data, rows = open_part(next(iter(runs.values())), "test")
    shown = missed[np.linspace(0, len(missed) - 1, min(len(missed), _EXAMPLES)).astype(int)]
    with figures.figure(path, 1, _EXAMPLES, _PICTURE) as axes:
        axes[0, 0].figure.suptitle(
            f"{len(missed)} of {len(rows)} test images are missed by {' and '.join(runs)}"
        )
        for ax in axes[0]:
            ax.set_axis_off()
        for ax, row, image in zip(axes[0], shown, data.images(rows[shown]), strict=False):
            figures.draw_picture(
                ax, image, f"Truly {figures.short(results[0].examples[row].label)}"
            )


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


def _lesion_masks(study: Study, run: RunFolder) -> dict[str, str]:
    manifest = study.request.marks or local_copy("regions_covid")
    examples = run.examples()[0] + (
        read_manifest(absolute(manifest), labelled=False) if manifest else []
    )
    return {e.path: e.metadata["lesion_mask"] for e in examples if e.metadata.get("lesion_mask")}


def maps_beside_marks(study: Study, path: Path) -> None:
    runs = _first_runs(study)
    first = next(iter(runs.values()))
    masks, (data, rows) = _lesion_masks(study, first), open_part(first, "test")
    marked = np.array([row for row in rows if data.examples[row].path in masks][:_EXAMPLES], int)
    if not len(marked):
        raise UserError(
            "No test image has a lesion mask. Give a manifest with a lesion_mask column as --marks."
        )
    classifiers = {title: restore(run.path) for title, run in runs.items()}
    with figures.figure(path, len(marked), 2 + len(runs), _PICTURE) as axes:
        for row, example, image in zip(
            axes, (data.examples[r] for r in marked), data.images(marked), strict=True
        ):
            figures.draw_picture(row[0], image, figures.short(example.label))
            figures.draw_picture(row[1], image, "Marked lesions")
            row[1].contour(
                read_mask(masks[example.path], image.shape), [0.5], colors="yellow", linewidths=1
            )
            for ax, (title, classifier) in zip(row[2:], classifiers.items(), strict=True):
                _draw_map(ax, classifier.explain([image], example.label)[0], "gradcam", title)
        _colour_bar(axes)


def feature_spaces(study: Study, path: Path) -> None:
    runs = _first_runs(study)
    with figures.figure(path, 1, len(runs)) as axes:
        for ax, (title, run) in zip(axes[0], runs.items(), strict=True):
            (points, labels), variance = principal_components(run)
            for n, label in enumerate(run.record()["model"]["classes"]):
                ax.scatter(*points[labels == n].T, s=9, label=f" {figures.short(label)}")
            ax.set(
                title=title,
                xlabel=f"PC 1 ({variance[0]:.1%} of variance)",
                ylabel=f"PC 2 ({variance[1]:.1%})",
            )
            ax.legend()


def roc_by_model(study: Study, path: Path) -> None:
    with figures.figure(path, panel=(6, 5)) as axes:
        for title, run in _first_runs(study).items():
            predictions = run.predictions()
            figures.draw_roc(axes[0, 0], predictions, positive_class(predictions.classes), title)
