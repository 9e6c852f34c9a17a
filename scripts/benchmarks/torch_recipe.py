"""The recipe `best` in PyTorch and scikit-learn, with no audit, report or checkpoint.

It takes a manifest of two classes and a precision. Its networks have the shapes of ours and random
weights, so it does the same work and its AUC means nothing. The NumPy steps are our own.
"""

import csv
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from torch import nn
from torch.nn import functional

from cxr_jax.preprocess.acquisition import altered_copy
from cxr_jax.preprocess.frontal import Kind
from cxr_jax.preprocess.lung_input import SIDE
from cxr_jax.preprocess.opacities import painted_copy
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.process import keep_freed_memory
from scripts.benchmarks.torch_lungs import PEAK_PATCHES, LungModel
from scripts.benchmarks.worker import LUNG_SIZE

_EPOCHS, _BATCH, _FOLDS, _TRUNK_BATCH = 8, 32, 5, 8
_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class LungFinder:
    """A network of about the size of ours. It always answers with two ellipses."""

    def __init__(self) -> None:
        widths = (32, 24, 24, 48, 48, 64, 64, 96, 96, 96, 64, 48, 24, 16)
        layers: list[nn.Module] = [nn.PixelUnshuffle(4)]
        for number, shape in enumerate(itertools.pairwise(widths)):
            if number in (9, 10, 11):
                layers.append(nn.Upsample(scale_factor=2))
            stride = 2 if number in (2, 4, 6) else 1
            window = 3 if number else 1
            layers += [nn.Conv2d(*shape, window, stride, window // 2), nn.ReLU()]
        self._network = nn.Sequential(*layers).requires_grad_(False)
        rows, columns = np.indices((SIDE, SIDE)) / SIDE - 0.5
        inside = (rows / 0.35) ** 2 + ((abs(columns) - 0.22) / 0.16) ** 2 < 1
        self._lungs = np.stack([np.where(inside, 9, -9).astype(np.float32)] * 2)

    def __call__(self, pair: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._network(torch.from_numpy(pair).permute(0, 3, 1, 2))
        return self._lungs, np.zeros((2, len(Kind)), np.float32)


@torch.no_grad()
def features_of(views: list[np.ndarray], precision: str) -> torch.Tensor:
    """(images, levels, patches, width) in float16."""
    model = LungModel(LUNG_SIZE).eval().to(_DEVICE)
    features = torch.empty(0)
    for rows in torch.arange(len(views)).split(_TRUNK_BATCH if _DEVICE == "cpu" else 128):
        grey = torch.from_numpy(np.stack([views[row] for row in rows])).to(_DEVICE)[:, None] / 255
        with torch.autocast(_DEVICE, torch.bfloat16, enabled=precision == "bfloat16"):
            levels = torch.stack(model.levels(grey.expand(-1, 3, -1, -1)), 1)
        if not len(features):
            features = levels.new_empty((len(views), *levels.shape[1:]), dtype=torch.float16)
        features[rows] = levels.half()
    return features


def train_heads(features: torch.Tensor, labels: np.ndarray, learns: np.ndarray) -> np.ndarray:
    """Each image's logit from each of several heads, which learn from `learns` (images, heads)."""
    targets, weights = (torch.tensor(array, device=_DEVICE).float() for array in (labels, learns))
    rows = torch.from_numpy(np.flatnonzero(learns.any(1)))
    centre = sum(features[part].float().sum(0) for part in rows.split(_BATCH)) / len(rows)
    _, levels, _, width = features.shape
    kernel = torch.zeros(levels, width, learns.shape[1], device=_DEVICE, requires_grad=True)
    optimiser = torch.optim.SGD([kernel], 0.01, 0.9, weight_decay=5e-5)

    def readings(batch: torch.Tensor) -> torch.Tensor:
        tokens = (
            features[batch].transpose(0, 1).to(torch.float32, memory_format=torch.contiguous_format)
        )
        scores = (tokens.flatten(1, 2) @ kernel).unflatten(1, (len(batch), -1))
        scores = scores - (centre @ kernel)[:, None]
        return torch.cat([scores.topk(PEAK_PATCHES, 2).values.mean(2), scores[-1:].mean(2)])

    for _ in range(_EPOCHS):
        for batch in rows[torch.randperm(len(rows))].split(_BATCH):
            logits = readings(batch)
            wanted = targets[batch, None].expand_as(logits)
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(logits, wanted, weights[batch]).backward()
            optimiser.step()
    with torch.no_grad():
        batches = torch.arange(len(features)).split(_BATCH)
        return torch.cat([readings(batch).mean(0) for batch in batches]).cpu().numpy()


def main(manifest: Path, precision: str) -> None:
    keep_freed_memory()
    table = list(csv.DictReader(manifest.read_text().splitlines()))
    labels = np.array([row["label"].lower() != "normal" for row in table])
    preprocessing, finder = Preprocessing(LUNG_SIZE, focus="lungs"), LungFinder()

    def view_of(row: dict[str, str]) -> np.ndarray:
        pixels = np.asarray(Image.open(manifest.parent / row["path"]).convert("L"))
        return preprocessing.view(pixels, finder).pixels

    learnt, tested = train_test_split(np.arange(len(table)), test_size=0.3, stratify=labels)
    normals = learnt[~labels[learnt]]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        views = list(pool.map(view_of, table))
        views += list(pool.map(lambda row: altered_copy(views[row], 0, 1), learnt))
        views += list(pool.map(lambda row: painted_copy(views[row], 0, 1), normals))
    features = features_of(views, precision)

    originals = np.concatenate([np.arange(len(table)), learnt, normals])
    targets = np.concatenate([labels, labels[learnt], ~labels[normals]])
    folds = np.zeros(len(table), int)
    folds[learnt] = 1 + np.arange(len(learnt)) % _FOLDS
    # The first head learns from all, and each other one leaves out a fold.
    learns = (folds[:, None] > 0) & (folds[:, None] != np.arange(1 + _FOLDS))
    logits = train_heads(features, targets, learns[originals])
    calibration = LogisticRegression().fit(logits[learnt, folds[learnt], None], labels[learnt])
    print(roc_auc_score(labels[tested], calibration.predict_proba(logits[tested, :1])[:, 1]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
