"""Finds the lungs in a chest film, with a small network that ships inside the package.

The network learnt from lung masks by V7 Labs (CC BY 4.0), with the heart cut out.
"""

import dataclasses

import numpy as np
from PIL import Image

from cxr_jax.preprocess.filters import maximum_filter
from cxr_jax.preprocess.frontal import BLANK, Kind, name_problem
from cxr_jax.preprocess.lung_input import SIDE, LungNetwork, mirrored_pair
from cxr_jax.preprocess.regions import holes_in, label_regions
from cxr_jax.tasks.scaling import log_softmax

_SAMPLES_PER_PIXEL = 4  # along each side of a thumbnail's pixel; more would only cost time
_LUNG_BIAS = 0.7  # added to each pixel's logit, as lost lung costs more than a rim of chest wall
_LEAST_SECOND_LUNG = 0.1  # of the larger one's area


@dataclasses.dataclass(frozen=True, eq=False)
class Lungs:
    """Where the lungs are in one picture, and whether that picture is a frontal chest film."""

    soft_mask: np.ndarray  # float32 (SIDE, SIDE) in [0, 1], stretched over the whole picture
    confidence: float  # from 0 to 1: for ranking pictures, and not a probability
    problem: str  # "" for a frontal chest film; otherwise it reads on from the file's name

    def mask(self, shape: tuple[int, ...]) -> np.ndarray:
        """The lungs as a bool array of `shape`, (H, W). It may be empty if there is a problem."""
        height, width = shape
        levels = Image.fromarray(np.rint(self.soft_mask * 255).astype(np.uint8))
        resized = levels.resize((width, height), Image.Resampling.BILINEAR)
        return np.asarray(resized) > 127


def find_lungs(pixels: np.ndarray, network: LungNetwork | None = None) -> Lungs:
    """Finds the lungs in a uint8 (H, W) picture with bone bright. Threads may call it at once.

    JAX runs the network, unless `network` does.
    """
    if pixels.dtype != np.uint8 or pixels.ndim != 2 or pixels.size == 0:
        raise ValueError(f"Expected uint8 pixels (H, W), not {pixels.dtype} {pixels.shape}.")
    thumbnail = shrink(pixels, SIDE)
    if thumbnail.min() == thumbnail.max():
        return Lungs(np.zeros((SIDE, SIDE), np.float32), confidence=0.0, problem=BLANK)

    lung_probabilities, kind_probabilities = _look(thumbnail, network or _jax_network())
    soft_mask = keep_two_lungs(lung_probabilities)
    confidence = _certainty(lung_probabilities) * float(kind_probabilities[Kind.FRONTAL])
    problem = name_problem(kind_probabilities, lung_share=float(np.mean(soft_mask > 0.5)))
    return Lungs(soft_mask, confidence, problem)


def shrink(pixels: np.ndarray, side: int) -> np.ndarray:
    """A uint8 picture stretched to (side, side). Skipping pixels keeps a large film cheap."""
    row_step, column_step = (max(1, n // (side * _SAMPLES_PER_PIXEL)) for n in pixels.shape)
    sampled = pixels[row_step // 2 :: row_step, column_step // 2 :: column_step]
    image = Image.fromarray(np.ascontiguousarray(sampled))
    return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR))


def keep_two_lungs(probabilities: np.ndarray) -> np.ndarray:
    """Clears all but the two largest regions of a soft mask, and fills their holes."""
    regions = label_regions(probabilities > 0.5)
    if not regions.any():
        return np.zeros_like(probabilities)
    areas = np.bincount(regions.ravel())[1:]
    largest = np.argsort(-areas, kind="stable")[:2]
    kept = largest[areas[largest] >= _LEAST_SECOND_LUNG * areas.max()]
    lungs = np.isin(regions, kept + 1)
    with_soft_edge = maximum_filter(lungs, size=5)
    return np.maximum(probabilities * with_soft_edge, holes_in(lungs))


def _certainty(probabilities: np.ndarray) -> float:
    """The Dice that the outline would have against masks drawn with these probabilities."""
    outlined = probabilities > 0.5
    overlap = probabilities[outlined].sum()
    return float(2 * overlap / max(outlined.sum() + probabilities.sum(), 1))


def _jax_network() -> LungNetwork:
    from cxr_jax.preprocess.lung_net import run_in_jax  # a LiteRT export has no JAX

    return run_in_jax


def _look(thumbnail: np.ndarray, network: LungNetwork) -> tuple[np.ndarray, np.ndarray]:
    """The probability of lung at each pixel, and of each Kind.

    The picture and its mirror image are averaged, which steadies both answers and treats a
    mirrored film as its original.
    """
    lung_logits, kind_logits = network(mirrored_pair(thumbnail))
    mean_logits = (lung_logits[0] + lung_logits[1, :, ::-1]) / 2
    return _sigmoid(mean_logits + _LUNG_BIAS), np.exp(log_softmax(kind_logits.mean(axis=0)))


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    """In float32. NumPy's float32 exponential is coarse and differs between processors."""
    with np.errstate(over="ignore"):
        odds_against = np.exp(-logits, dtype=float).astype(np.float32)
    return 1 / (1 + odds_against)
