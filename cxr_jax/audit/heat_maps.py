"""Whether Grad-CAM points at the lungs and the lesions, and whether it depends on the weights."""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.dealing import evenly_spread
from cxr_jax.data.decode import read_mask
from cxr_jax.data.examples import MASK_COLUMNS
from cxr_jax.errors import BadImage
from cxr_jax.files import Json
from cxr_jax.inference.explanation import Explanation
from cxr_jax.inference.predictor import Predictor
from cxr_jax.preprocess.resizing import resize, resize_mask

log = logging.getLogger(__name__)

_RANDOMISED_IMAGES = 8


class _Trial(NamedTuple):
    score: float | None  # None for an empty map
    chance: float  # the mask's share of the image


def lung_share(heat: np.ndarray, mask: np.ndarray) -> float:
    return float(heat[mask].sum() / heat.sum())


def _points_at(heat: np.ndarray, mask: np.ndarray) -> float:
    return float(mask[heat == heat.max()].mean())  # a flat peak hits in part


_MEASURES = dict(zip(MASK_COLUMNS, (lung_share, _points_at), strict=True))


def _summary(trials: list[_Trial], *, empty_misses: bool) -> Json | None:
    if not trials:
        return None
    empty = sum(trial.score is None for trial in trials)
    counted = [trial for trial in trials if empty_misses or trial.score is not None]
    return {
        "n": len(trials),
        "empty_maps": empty,
        "score": float(np.mean([trial.score or 0 for trial in counted])) if counted else None,
        "chance": float(np.mean([trial.chance for trial in counted])) if counted else None,
    }


def _masks_of(metadata: dict[str, str]) -> dict[str, str]:
    return {column: metadata[column] for column in MASK_COLUMNS if metadata.get(column)}


class TrueMap(NamedTuple):
    row: int
    heat: np.ndarray  # over the whole picture
    cells: int  # along one side of the model's own grid


def true_maps(predictor: Predictor, data: Dataset, cases: np.ndarray) -> Iterator[TrueMap]:
    """For each (row, class) of `cases`, that class's map of that image."""
    rows, targets = cases.T.tolist()
    explanations = predictor.explain_views(map(data.view, rows), targets)
    shape = (predictor.spec.preprocessing.size,) * 2
    for row, explanation in zip(rows, explanations, strict=True):
        yield TrueMap(row, explanation.map_at("gradcam", shape), len(explanation.coarse["gradcam"]))


def mask_scores(predictor: Predictor, data: Dataset) -> Json:
    """Scores of the true class's map, or of each true finding's, on the images that have masks.

    An empty map misses in the pointing game, and has no share of heat to count.
    """
    task = predictor.spec.task
    masked = data.select(row for row, e in enumerate(data.examples) if _masks_of(e.metadata))
    cases = np.argwhere(task.membership(task.targets(masked.labels)))
    trials: dict[str, list[_Trial]] = {column: [] for column in MASK_COLUMNS}
    unreadable = 0
    for row, heat, _ in true_maps(predictor, masked, cases):
        for column, path in _masks_of(masked.examples[row].metadata).items():
            try:
                mask = resize_mask(read_mask(path), heat.shape)
            except BadImage as error:  # a finished run outweighs one mask
                log.warning("Leaving out the mask %s", error)
                unreadable += 1
                continue
            if mask.any():
                score = _MEASURES[column](heat, mask) if heat.any() else None
                trials[column].append(_Trial(score, float(mask.mean())))
    return {
        "lung_share": _summary(trials["lung_mask"], empty_misses=False),
        "pointing_game": _summary(trials["lesion_mask"], empty_misses=True),
        "unreadable_masks": unreadable,
    }


def _redrawn(params: Any) -> Any:
    rng = np.random.default_rng(0)

    def redraw(leaf: jax.Array) -> Any:
        if leaf.ndim <= 1:
            return leaf
        return rng.standard_normal(leaf.shape, np.float32) * np.asarray(leaf).std()

    return jax.tree.map(redraw, params)


def _rank_correlation(original: np.ndarray, redone: np.ndarray) -> float:
    from scipy.stats import spearmanr

    if np.ptp(redone) == 0:  # a map that turns flat has kept nothing of the original
        return 0.0
    return spearmanr(original, redone)[0]


def _visible_heat(predictor: Predictor, explanation: Explanation) -> np.ndarray:
    """A map's cells, less the blanked ones. Those are cold under any weights, and would correlate."""
    heat = explanation.coarse["gradcam"]
    if predictor.spec.preprocessing.focus != "lungs":
        return heat.ravel()
    inside = resize(np.uint8(255) * (explanation.image > 0), heat.shape)
    return heat[inside >= inside.max() / 2]


def randomisation(predictor: Predictor, data: Dataset) -> Json:
    """Adebayo et al.'s cascading test: a map that survives random weights explains nothing.

    Gives the mean rank correlation with the true maps, after redrawing the head and then everything.
    """
    rows = evenly_spread(len(data), _RANDOMISED_IMAGES)
    views = [data.view(row) for row in rows.tolist()]
    originals = list(predictor.explain_views(views))
    targets = [predictor.class_index(explanation.label) for explanation in originals]
    true_heat = [_visible_heat(predictor, explanation) for explanation in originals]
    params = predictor.variables["params"]
    random = _redrawn(params)
    stages = {"head": {**params, "head": random["head"]}} if "head" in params else {}
    stages["all"] = random
    result: Json = {"n": len(views)}
    for stage, redrawn in stages.items():
        redone = predictor.explain_views(views, targets, {**predictor.variables, "params": redrawn})
        pairs = zip(true_heat, (_visible_heat(predictor, new) for new in redone), strict=True)
        correlations = [_rank_correlation(old, new) for old, new in pairs if np.ptp(old) > 0]
        result[stage] = float(np.mean(correlations)) if correlations else None
    return result
