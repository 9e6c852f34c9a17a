"""Paper 2's analyses of the penultimate layer. Everything is fitted on the training part alone."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tqdm import tqdm

from cxr_jax.errors import UserError
from cxr_jax.evaluation.metrics import classification_metrics
from cxr_jax.experiment.selecting import open_part
from cxr_jax.files import build_once, cache_folder
from cxr_jax.models.activations import require
from cxr_jax.runs.folder import RunFolder
from cxr_jax.runs.restoring import restore

_KEPT_VARIANCE = 0.95


class Part(NamedTuple):
    features: np.ndarray
    labels: np.ndarray


def embeddings(run: RunFolder, part: str) -> Part:
    def compute(path: Path) -> None:
        data, rows = open_part(run, part)
        outputs = tqdm(
            restore(run.path).outputs(data.images(rows)),
            "Features",
            len(rows),
            leave=False,
            disable=None,
        )
        with path.open("wb") as stream:
            np.save(stream, np.array([require(output, "embedding") for output in outputs]))

    key = hashlib.sha256((run.path / "predictions.csv").read_bytes()).hexdigest()[:24]
    classes = run.record()["model"]["classes"]
    features = np.load(build_once(cache_folder("features") / f"{key}-{part}.npy", compute))
    return Part(features, np.array([classes.index(label) for label in run.labels_of(part)]))


def _svm_metrics(runs: Sequence[RunFolder], *reduction: PCA) -> dict[str, Any]:
    if len({run.record()["split"]["fingerprint"] for run in runs}) > 1:
        raise UserError("Features can be joined only between runs with the same split.")
    train, test = ([embeddings(run, part) for run in runs] for part in ("train", "test"))
    svm = make_pipeline(StandardScaler(), *reduction, SVC(kernel="linear"))
    svm.fit(np.hstack([part.features for part in train]), train[0].labels)
    classes = runs[0].record()["model"]["classes"]
    guesses = np.eye(len(classes))[svm.predict(np.hstack([part.features for part in test]))]
    return {**classification_metrics(test[0].labels, guesses, classes), "auc": None}


def svm_metrics(run: RunFolder) -> dict[str, Any]:
    return _svm_metrics([run])


def dcfs_metrics(runs: Sequence[RunFolder]) -> dict[str, Any]:
    """The networks' features side by side, reduced by PCA, under a linear SVM."""
    return _svm_metrics(runs, PCA(_KEPT_VARIANCE, svd_solver="full"))


def principal_components(run: RunFolder) -> tuple[Part, np.ndarray]:
    """The test part on the training part's first two components, and the variance they explain."""
    pca, test = (
        PCA(2, svd_solver="full").fit(embeddings(run, "train").features),
        embeddings(run, "test"),
    )
    return Part(pca.transform(test.features), test.labels), pca.explained_variance_ratio_
