"""Whether the heat for a lung disease lies in the lungs more than chance would put it there."""

import re

import numpy as np

from cxr_jax.audit.heat_maps import lung_share, true_maps
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.decode import read_mask
from cxr_jax.errors import BadImage
from cxr_jax.files import Json
from cxr_jax.inference.predictor import Predictor
from cxr_jax.preprocess.resizing import resize_mask

_MOST_MAPS = 48
_FEWEST_CELLS = 6  # along a side; a coarser map cannot tell a lung from what lies beside it
_SMALLEST_VIEW = 96  # pixels, for the lung finder to stand in for a mask
_NOT_OF_THE_LUNGS = re.compile(
    r"cardi|heart|aort|mediastin|hernia|fractur|bone|spin[ae]|scolio|device|tube\b|cathet|pacemak"
    r"|pleura|effusion|diaphragm",
    re.IGNORECASE,
)


def _cases(predictor: Predictor, data: Dataset) -> np.ndarray:
    """A (row, class) for each lung disease of each image whose lungs can be known."""
    task = predictor.spec.task
    positive = predictor.calibration.decision.positive
    normal = task.normal_class(positive)
    of_lungs = [
        name != normal and not _NOT_OF_THE_LUNGS.search(f"{name} {data.picked_finding}")
        for name in task.classes
    ]
    can_find = predictor.spec.preprocessing.size >= _SMALLEST_VIEW
    usable = [can_find or bool(example.metadata.get("lung_mask")) for example in data.examples]
    cases = np.argwhere(task.membership(task.targets(data.labels)) & np.outer(usable, of_lungs))
    return np.random.default_rng(0).permutation(cases)[:_MOST_MAPS]


def _lungs(data: Dataset, row: int, shape: tuple[int, int]) -> np.ndarray | None:
    """The user's mask over the whole picture, or else the lung finder's."""
    if path := data.examples[row].metadata.get("lung_mask"):
        try:
            return resize_mask(read_mask(path), shape)
        except BadImage:  # `mask_scores` names it
            return None
    from cxr_jax.preprocess.lungs import find_lungs

    view = data.view(row)
    lungs = find_lungs(view.pixels)
    return None if lungs.problem else view.map_back(lungs.soft_mask, shape) > 0.5


def lung_heat(predictor: Predictor, data: Dataset) -> Json | None:
    """The mean share of heat in the lungs, and their share of what the model sees.

    A model that sees only the lungs can look nowhere else, so it is not tried.
    """
    if predictor.spec.preprocessing.focus == "lungs":
        return None
    shares, chances = [], []
    for row, heat, cells in true_maps(predictor, data, _cases(predictor, data)):
        if cells < _FEWEST_CELLS:
            return None
        lungs = _lungs(data, row, heat.shape) if heat.any() else None
        if lungs is not None and lungs.any():
            visible = data.view(row).map_back(np.ones((1, 1), np.float32), heat.shape) > 0
            shares.append(lung_share(heat, lungs))
            chances.append(lungs[visible].mean())
    if not shares:
        return None
    return {"n": len(shares), "score": float(np.mean(shares)), "chance": float(np.mean(chances))}
