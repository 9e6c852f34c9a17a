"""What the lung finder's network takes and gives, whether JAX or LiteRT runs it."""

from collections.abc import Callable, Sequence

import numpy as np

from cxr_jax.preprocess.filters import uniform_filter

SIDE = 128  # of the thumbnail that goes in, and of the mask that comes out
PAIR_SHAPE = (2, SIDE, SIDE, 2)  # the inputs of a picture and of its mirror image

# From a pair to its lung logits (2, SIDE, SIDE) and its kind logits (2, kinds).
type LungNetwork = Callable[[np.ndarray], Sequence[np.ndarray]]

_NEIGHBOURHOOD = 17  # pixels: about two ribs
_CONTRAST_FLOOR = 0.05  # of the whole picture's deviation, so that flat margins stay flat


def network_input(thumbnail: np.ndarray) -> np.ndarray:
    """A (SIDE, SIDE) picture as float32 (SIDE, SIDE, 2): standardised as a whole, and locally.

    The local channel shows the ribs and the chest wall even where the lungs are white, and is
    the same whatever the margins hold.
    """
    grey = thumbnail.astype(np.float32)
    overall = (grey - grey.mean()) / (grey.std() + 1e-3)
    detail = overall - uniform_filter(overall, _NEIGHBOURHOOD)
    contrast = uniform_filter(np.abs(detail), _NEIGHBOURHOOD)
    local = detail / (contrast + _CONTRAST_FLOOR)
    return np.stack([overall, local], axis=-1)


def mirrored_pair(thumbnail: np.ndarray) -> np.ndarray:
    """The input for a picture and for its mirror image, of `PAIR_SHAPE`."""
    inputs = network_input(thumbnail)
    return np.stack([inputs, inputs[:, ::-1]])
