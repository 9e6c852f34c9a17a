"""The papers' tables, filled from finished runs, with the published figure beside each of ours."""

from collections.abc import Sequence

import numpy as np

from cxr_jax.files import Json
from cxr_jax.papers import published
from cxr_jax.papers.cost import Size, model_size
from cxr_jax.papers.features import dcfs_metrics, svm_metrics
from cxr_jax.papers.formats import Table
from cxr_jax.papers.study import Study

NOT_RUN, NONE = "not run", "–"
type Results = Sequence[Json]


def mean_and_deviation(values: Sequence[float | None], scale: float = 1, digits: int = 2) -> str:
    known = np.array([value for value in values if value is not None]) * scale
    if not len(known):
        return NOT_RUN
    return f"{known.mean():.{digits}f}" + (
        f" ± {known.std(ddof=1):.{digits}f}" if len(known) > 1 else ""
    )


def _results(study: Study, name: str) -> Results:
    return [run.results() for run in study.runs[name]]


def _accuracy(results: Results) -> str:
    return mean_and_deviation([metrics["accuracy"] for metrics in results], 100)


def _size(study: Study, name: str, paper_classes: int) -> Size:
    results = _results(study, name)
    return model_size(study.config(name), len(results[0]["classes"]) if results else paper_classes)


def paper1_accuracy(models: Sequence[str], study: Study) -> Table:
    rows = []
    for model in models:
        title, accuracies, millions = published.ACCURACY_1[model]
        cells = [
            [_accuracy(_results(study, f"{model}_{s}")), f"{theirs:.2f}"]
            for s, theirs in zip(published.SETS, accuracies, strict=True)
        ]
        rows.append(
            [
                title,
                *np.ravel(cells).tolist(),
                f"{_size(study, f'{model}_d1', 3).trainable / 1e6:.1f}",
                f"{millions:g}",
            ]
        )
    sets = [text for s in published.SETS for text in (f"{s.upper()} %", f"{s.upper()} published")]
    return Table(["Model", *sets, "Parameters (M)", "Published (M)"], rows)


def paper1_class_wise(source: str, study: Study) -> Table:
    results, theirs = _results(study, f"attn_vgg16_{source}"), published.CLASS_WISE[source]
    rows = []
    for label in results[0]["classes"] if results else theirs:
        rows.append([label])
        for n, rate in enumerate(("precision", "recall", "f1")):
            ours = mean_and_deviation([metrics["per_class"][label][rate] for metrics in results])
            rows[-1] += [ours, f"{theirs[label][n]:.2f}" if label in theirs else NONE]
    return Table(
        [
            "Class",
            *(
                f"{rate}{whose}"
                for rate in ("Precision", "Recall", "F-score")
                for whose in ("", " published")
            ),
        ],
        rows,
    )


def paper1_ablations(study: Study) -> Table:
    rows = []
    for name, (title, theirs) in published.TABLE_11.items():
        size = _size(study, name, 3)
        rows.append(
            [
                title,
                _accuracy(_results(study, name)),
                f"{theirs:.2f}",
                f"{size.trainable:,}",
                f"{size.flops / 1e9:.3f}",
            ]
        )
    return Table(["Head's input", "D1 %", "Published", "Parameters", "GFLOP an image"], rows)


def positive_class(classes: Sequence[str]) -> int:
    """COVID where there is such a class, as in the paper, and otherwise the first."""
    return next((n for n, label in enumerate(classes) if label.casefold().startswith("covid")), 0)


def positive_rates(metrics: Json) -> Json:
    return metrics["per_class"][metrics["classes"][positive_class(metrics["classes"])]]


def outcome_counts(metrics: Json) -> list[int]:
    """TP, FP, FN and TN."""
    counts, c = np.array(metrics["confusion_matrix"]), positive_class(metrics["classes"])
    tp, fp, fn = counts[c, c], counts[:, c].sum() - counts[c, c], counts[c].sum() - counts[c, c]
    return [tp, fp, fn, counts.sum() - tp - fp - fn]


_BINARY_HEADER = [
    "Model",
    "Accuracy %",
    "Published",
    "MCC",
    "MCC published",
    "F-score",
    "F-score published",
    "TP",
    "FP",
    "FN",
    "TN",
]


def _binary_row(title: str, results: Results, theirs: Sequence[float]) -> list[str]:
    accuracy, mcc, f_score = [*(f"{value:.2f}" for value in theirs), NONE, NONE, NONE][:3]
    counts = (
        [f"{mean:g}" for mean in np.mean([outcome_counts(m) for m in results], 0).round(1)]
        if results
        else [NONE] * 4
    )
    return [
        title,
        _accuracy(results),
        accuracy,
        mean_and_deviation([metrics["mcc"] for metrics in results], digits=3),
        mcc,
        mean_and_deviation([positive_rates(metrics)["f1"] for metrics in results], digits=3),
        f_score,
        *counts,
    ]


def paper2_networks(study: Study) -> Table:
    rows = []
    for name in study.names:
        title, *theirs = published.NETWORKS_2.get(name, (name,))
        size = _size(study, name, 2)
        rows.append(
            [
                *_binary_row(title, _results(study, name), theirs),
                f"{size.trainable / 1e6:.1f}",
                f"{size.flops / 1e9:.1f}",
            ]
        )  # type: ignore[arg-type]
    return Table([*_BINARY_HEADER, "Parameters (M)", "GFLOP an image"], rows)


def paper2_svm(study: Study) -> Table:
    rows = [
        _binary_row(
            f"SVM on {published.NETWORKS_2[name][0]}",
            [svm_metrics(run) for run in study.runs[name]],
            theirs,
        )
        for name, theirs in published.SVM_2.items()
    ]
    first, second = ({run.path.name: run for run in study.runs[name]} for name in published.RENETS)
    joined = [dcfs_metrics([run, second[split]]) for split, run in first.items() if split in second]
    return Table(
        _BINARY_HEADER,
        [*rows, _binary_row("DCFS: both RENets, PCA, SVM", joined, [published.DCFS_ACCURACY])],
    )
