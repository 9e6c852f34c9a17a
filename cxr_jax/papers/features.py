"""Paper 2's analyses of the penultimate layer. Everything is fitted on the training part alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tqdm import tqdm

from cxr_jax import cache
from cxr_jax.errors import UserError
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.evaluation.scoring import point_metrics
from cxr_jax.files import Json, file_hash
from cxr_jax.inference.restoring import restore
from cxr_jax.models.activations import require
from cxr_jax.runs.folder import RunFolder
from cxr_jax.workflows.reopening import open_part

_KEPT_VARIANCE = 0.95


class Part(NamedTuple):
    features: np.ndarray
    targets: np.ndarray


def embeddings(run: RunFolder, part: str) -> Part:
    images = run.split().of_parts(part)
    # A run's predictions stand for its weights.
    model = file_hash(run.file("predictions.csv"))
    key = cache.make_key(model, [image.picture for image in images])
    features = cache.read_array("embeddings", key)
    if features is None:
        outputs = restore(run.path).outputs(open_part(run, part).views())
        progress = tqdm(outputs, "Features", len(images), leave=False, disable=None)
        features = np.array([require(output.activations, "embedding") for output in progress])
        cache.write_array("embeddings", key, features)
        cache.trim()
    labels = [image.example.label for image in images]
    return Part(features, run.record().model.task.targets(labels))


def _joined(runs: Sequence[RunFolder], part: str) -> Part:
    parts = [embeddings(run, part) for run in runs]
    return Part(np.hstack([own.features for own in parts]), parts[0].targets)


def _svm_metrics(runs: Sequence[RunFolder], *reduction: PCA) -> Json:
    if len({run.record().split.fingerprint for run in runs}) > 1:
        raise UserError("Features can be joined only between runs with the same split.")
    svm = make_pipeline(StandardScaler(), *reduction, SVC(kernel="linear"))
    svm.fit(*_joined(runs, "train"))
    decisions = svm.predict(_joined(runs, "test").features)
    task = runs[0].record().model.task
    examples = [image.example for image in runs[0].split().of_parts("test")]
    predictions = Predictions(task, examples, task.membership(decisions).astype(float), decisions)
    return {**point_metrics(predictions), "auc": None}


def svm_metrics(run: RunFolder) -> Json:
    return _svm_metrics([run])


def dcfs_metrics(runs: Sequence[RunFolder]) -> Json:
    """The networks' features side by side, reduced by PCA, under a linear SVM."""
    return _svm_metrics(runs, PCA(_KEPT_VARIANCE, svd_solver="full"))


def principal_components(run: RunFolder) -> tuple[Part, np.ndarray]:
    """The test part on the training part's first two components, and the variance they explain."""
    pca = PCA(2, svd_solver="full").fit(embeddings(run, "train").features)
    test = embeddings(run, "test")
    return Part(pca.transform(test.features), test.targets), pca.explained_variance_ratio_
