"""Arrays as images, which have no header to say how they are laid out or scaled."""

import numpy as np

from cxr_jax.data.decode.levels import sample_of, wide_brightness
from cxr_jax.data.decode.limits import room_for
from cxr_jax.data.decode.strips import render, to_grey
from cxr_jax.errors import BadImage

_SHORTEST_SIDE = 5  # Anything shorter could be a channel axis.


def read_array(array: np.ndarray) -> np.ndarray:
    """One image as uint8 (H, W)."""
    is_shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[-1] in (1, 3, 4))
    if not is_shaped or min(array.shape[:2]) < _SHORTEST_SIDE:
        raise BadImage(
            f"must be (H, W) or (H, W, 1, 3 or 4), not {array.shape}. Channels come last."
        )
    with room_for(*array.shape[:2]):
        return _grey(array)


def _grey(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8 and array.ndim == 2:
        return array
    if array.dtype == np.uint8:
        return render(array.shape, lambda rows: to_grey(array[rows] / np.float32(255)), np.uint8)
    if array.dtype.type is np.uint16:
        brightness = wide_brightness(sample_of(array))
        return render(array.shape, lambda rows: brightness(array[rows]), np.uint8)
    if array.dtype.kind == "f" and array.min() >= 0 and array.max() <= 1:
        return render(array.shape, lambda rows: to_grey(array[rows].astype(np.float32)), np.uint8)
    raise BadImage(
        f"the scale of {array.dtype} values from {array.min()} to {array.max()} is ambiguous. "
        "Pass uint8, uint16, or floats from 0 to 1."
    )


def unstack(array: np.ndarray) -> list[np.ndarray]:
    """The images in an array: itself, or those along its leading axis."""
    if array.ndim < 3 or (array.ndim == 3 and array.shape[-1] < _SHORTEST_SIDE):
        return [array]
    if _may_have_channels_first(array):
        raise BadImage(
            f"An array {array.shape} with such planes is ambiguous: {len(array)} images, or one "
            "with channels first. Pass a list of images, each with channels last."
        )
    return list(array)


def _may_have_channels_first(array: np.ndarray) -> bool:
    """Whether the planes look like grey stored as RGB, or end in an even alpha plane."""
    if array.ndim != 3 or len(array) not in (3, 4):
        return False
    if len(array) == 4 and array[3].min() == array[3].max():
        return True
    return np.array_equal(array[0], array[1]) and np.array_equal(array[0], array[2])
