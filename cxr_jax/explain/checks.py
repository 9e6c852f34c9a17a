"""Whether Grad-CAM points at the lungs and the lesions, and whether it depends on the weights."""

import logging
from typing import Any

import jax
import numpy as np
from PIL import Image

from cxr_jax.data.examples import MASK_COLUMNS
from cxr_jax.data.prepared import PreparedSet
from cxr_jax.runs.classifier import Classifier, enlarge

log = logging.getLogger(__name__)

_RANDOMISED_IMAGES = 8


def read_mask(path: str, shape: tuple[int, ...]) -> np.ndarray:
    """A mask of any size, marked by any value above half its highest, on a grid of `shape`."""
    with Image.open(path) as image:
        values = np.asarray(image if image.mode.startswith("I") else image.convert("L"))
    marked = Image.fromarray((values > values.max() / 2).astype(np.uint8) * 255)
    return np.asarray(marked.resize((shape[1], shape[0]), Image.Resampling.BOX)) > 127


def _lung_share(heat: np.ndarray, mask: np.ndarray) -> float:
    return float(heat[mask].sum() / heat.sum())


def _points_at(heat: np.ndarray, mask: np.ndarray) -> float:
    return float(mask[heat == heat.max()].mean())  # a flat peak hits in part


def mask_scores(
    classifier: Classifier, data: PreparedSet, rows: np.ndarray, labels: np.ndarray
) -> dict[str, Any]:
    """Scores of the true class's map. Chance is the mask's share of the image.

    An empty map misses in the pointing game, and has no share of heat to count.
    """
    masked = np.array(
        [any(data.examples[row].metadata.get(column) for column in MASK_COLUMNS) for row in rows],
        bool,
    )
    shape = (classifier.image_size,) * 2
    found: dict[str, list[tuple[float | None, float]]] = {column: [] for column in MASK_COLUMNS}
    unreadable = 0
    chosen = rows[masked]
    for row, (_, maps) in zip(
        chosen, classifier.coarse_maps(data.images(chosen), labels[masked].tolist()), strict=True
    ):
        heat = enlarge("gradcam", maps["gradcam"], shape)
        for column, measure in zip(MASK_COLUMNS, (_lung_share, _points_at), strict=True):
            if not (path := data.examples[row].metadata.get(column)):
                continue
            try:
                mask = read_mask(path, shape)
            except (
                OSError,
                Image.DecompressionBombError,
            ) as error:  # a finished run outweighs one mask
                log.warning("Leaving out the mask %s: %s", path, error)
                unreadable += 1
                continue
            if mask.any():
                found[column].append(
                    (measure(heat, mask) if heat.any() else None, float(mask.mean()))
                )

    def summary(
        results: list[tuple[float | None, float]], empty_misses: bool
    ) -> dict[str, Any] | None:
        counted = [
            (value or 0.0, chance) for value, chance in results if value is not None or empty_misses
        ]
        score, chance = np.mean(counted, 0).tolist() if counted else (None, None)
        empty = sum(value is None for value, _ in results)
        return (
            {"n": len(results), "empty_maps": empty, "score": score, "chance": chance}
            if results
            else None
        )

    return {
        "lung_share": summary(found["lung_mask"], False),
        "pointing_game": summary(found["lesion_mask"], True),
        "unreadable_masks": unreadable,
    }


def _redrawn(params: Any, rng: np.random.Generator) -> Any:
    def redraw(leaf: jax.Array) -> Any:
        return (
            rng.standard_normal(leaf.shape, np.float32) * np.asarray(leaf).std()
            if leaf.ndim > 1
            else leaf
        )

    return jax.tree.map(redraw, params)


def randomisation(classifier: Classifier, data: PreparedSet, rows: np.ndarray) -> dict[str, Any]:
    """Adebayo et al.'s cascading test: a map that survives random weights explains nothing.

    Gives the mean rank correlation with the true maps, after redrawing the head and then everything.
    """
    from scipy.stats import spearmanr

    images = list(
        data.images(
            rows[np.linspace(0, len(rows) - 1, min(len(rows), _RANDOMISED_IMAGES)).astype(int)]
        )
    )
    originals = list(classifier.coarse_maps(images))
    targets = [int(logits.argmax()) for logits, _ in originals]
    params = dict(classifier.variables["params"])
    random = _redrawn(params, np.random.default_rng(0))
    stages = (
        {"head": {**params, "head": random["head"]}, "all": random}
        if "head" in params
        else {"all": random}
    )
    result: dict[str, Any] = {"n": len(images)}
    for stage, stage_params in stages.items():
        redone = classifier.coarse_maps(
            images, targets, {**classifier.variables, "params": stage_params}
        )
        pairs = [
            (old["gradcam"].ravel(), new["gradcam"].ravel())
            for (_, old), (_, new) in zip(originals, redone, strict=True)
        ]
        # A map that turns flat has kept nothing of the original.
        correlations = [
            spearmanr(old, new)[0] if np.ptp(new) > 0 else 0.0
            for old, new in pairs
            if np.ptp(old) > 0
        ]
        result[stage] = float(np.mean(correlations)) if correlations else None
    return result
