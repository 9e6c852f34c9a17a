"""What `cxr-jax reproduce` can make, and making it."""

import logging
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cxr_jax.errors import UserError, suggestion
from cxr_jax.models.backbones.renet import POOLING_VARIANTS
from cxr_jax.outputs import staging
from cxr_jax.papers import plates, published, tables
from cxr_jax.papers.duration import estimate
from cxr_jax.papers.formats import Table, check_publishable, publish
from cxr_jax.papers.study import Request, Study

log = logging.getLogger(__name__)


class Exhibit(NamedTuple):
    title: str
    configs: Sequence[str]
    table: Callable[[Study], Table] | None = None
    plate: Callable[[Study, Path], None] | None = None
    split: int | None = None  # the one split that it shows; otherwise all


def _on_every_set(models: Sequence[str]) -> list[str]:
    return [f"{model}_{source}" for source in published.SETS for model in models]


_WITH_RESNET = (*published.RENETS, "resnet18_covid_healthy")
_SETS = list(enumerate(published.SETS))

EXHIBITS = {
    "paper1-table6": Exhibit(
        "Fine-tuned ImageNet models",
        _on_every_set(published.TABLE_6),
        partial(tables.paper1_accuracy, published.TABLE_6),
    ),
    "paper1-table7": Exhibit(
        "Other COVID-19 models",
        _on_every_set(published.TABLE_7),
        partial(tables.paper1_accuracy, published.TABLE_7),
    ),
    **{
        f"paper1-table{8 + n}": Exhibit(
            f"Class-wise results on {s.upper()}",
            [f"attn_vgg16_{s}"],
            partial(tables.paper1_class_wise, s),
        )
        for n, s in _SETS
    },
    "paper1-table11": Exhibit("Ablations", list(published.TABLE_11), tables.paper1_ablations),
    **{
        f"paper1-figure{5 + n}": Exhibit(
            f"Convergence on {s.upper()}", [f"attn_vgg16_{s}"], plate=plates.convergence, split=1
        )
        for n, s in _SETS
    },
    "paper1-figure8": Exhibit(
        "Confusion matrices", _on_every_set(["attn_vgg16"]), plate=plates.confusions, split=1
    ),
    "paper1-figure9": Exhibit(
        "Maps for each class", ["attn_vgg16_d3"], plate=plates.maps_by_class, split=0
    ),
    "paper2-table2": Exhibit(
        "The RENets and their baselines", published.TABLE_2, tables.paper2_networks
    ),
    "paper2-table3": Exhibit(
        "Linear SVMs on the features, and DCFS", published.TABLE_2, tables.paper2_svm
    ),
    "paper2-table4": Exhibit(
        "The RENets and other ImageNet models", published.TABLE_4, tables.paper2_networks
    ),
    "paper2-pooling": Exhibit(
        "Pooling variants",
        [name + suffix for name in published.RENETS for suffix in POOLING_VARIANTS],
        tables.paper2_networks,
    ),
    "paper2-figure5": Exhibit("Convergence", published.RENETS, plate=plates.convergence, split=0),
    "paper2-figure6": Exhibit(
        "Images that both RENets miss", published.RENETS, plate=plates.missed_by_all, split=0
    ),
    "paper2-figure7": Exhibit(
        "Hits and errors by model", published.TABLE_2, plate=plates.errors_by_model
    ),
    "paper2-figure8": Exhibit(
        "Maps beside the marked lesions", _WITH_RESNET, plate=plates.maps_beside_marks, split=0
    ),
    "paper2-figure9": Exhibit(
        "Principal components of the features", _WITH_RESNET, plate=plates.feature_spaces, split=0
    ),
    "paper2-figure10": Exhibit(
        "ROC curves", list(published.NETWORKS_2), plate=plates.roc_by_model, split=0
    ),
    "paper2-figure11": Exhibit(
        "Sensitivity and precision by model",
        list(published.NETWORKS_2),
        plate=plates.rates_by_model,
    ),
}


def listing() -> str:
    return "\n".join(
        f"{name:16} {exhibit.title} (configs: {len(exhibit.configs)})"
        for name, exhibit in EXHIBITS.items()
    )


def reproduce(name: str, request: Request, *, estimate_only: bool = False) -> tuple[str, bool]:
    """The exhibit as Markdown, and whether any run failed for a reason other than missing files."""
    name = re.sub(r"fig(?=\d)", "figure", name.lower().replace("_", "-"))
    if name not in EXHIBITS:
        raise UserError(
            f"Unknown table {name!r}. {suggestion(name, EXHIBITS)} `cxr-jax reproduce` lists them."
        )
    exhibit = EXHIBITS[name]
    indices = (
        range(request.splits) if exhibit.split is None else [min(exhibit.split, request.splits - 1)]
    )
    study = Study(request, exhibit.configs, indices)
    if estimate_only:
        return estimate(study), False
    heading = f"{name}: {exhibit.title}"
    check_publishable(study.workdir / name, heading)
    log.info("Runs to train: %d. --estimate times them.", sum(map(study.runs_left, study.selected)))
    study.complete()

    notes = study.notes()
    if exhibit.plate and not study.finished():
        raise UserError(f"No run of {name} finished. {' '.join(notes)}")
    table = exhibit.table(study) if exhibit.table else None
    with staging(study.workdir) as scratch:
        if exhibit.plate:
            exhibit.plate(study, scratch / name)
        text = publish(scratch / name, heading, table, notes)
    log.info("Wrote %s.*", study.workdir / name)
    return text, study.failed
