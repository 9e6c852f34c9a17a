"""Turning stored numbers into brightness from 0 to 1."""

import numpy as np

from cxr_jax.errors import BadImage, bullet_list

MAX_PIXELS = 170_000_000

# The depths that detectors write. Wider containers rarely say which one they hold.
_DEPTHS = (8, 10, 12, 14, 15, 16)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def raise_if_any(errors: list[BadImage], total: int) -> None:
    if errors:
        raise BadImage(
            f"{len(errors)} of {total} files could not be read:{bullet_list(map(str, errors))}"
        )


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise BadImage(
            f"{width}×{height} pixels is past the limit of {MAX_PIXELS // 10**6} megapixels; reduce it"
        )


def to_unit(values: np.ndarray, bits: int | None = None) -> np.ndarray:
    """Integers over the range of `bits`, or else of the smallest usual depth that holds them."""
    low, high = min(int(values.min()), 0), int(values.max())
    needed = (high - low).bit_length()
    if bits is None or bits < needed:
        bits = next((depth for depth in _DEPTHS if depth >= needed), needed)
    half = 2 ** (bits - 1)
    if -half <= low < 0 and high < half:  # signed values that are centred on zero
        low = -half
    return (values.astype(np.float32) - low) / np.float32(2**bits - 1)


def to_grey(unit: np.ndarray) -> np.ndarray:
    """(H, W) from grey, RGB or RGBA. What is transparent is black, like film around an exposure."""
    if unit.ndim == 2:
        return unit
    grey = unit[..., 0] if unit.shape[-1] < 3 else np.minimum(unit[..., :3] @ _LUMA, 1)
    return grey * unit[..., -1] if unit.shape[-1] in (2, 4) else grey


def wide_to_grey(values: np.ndarray) -> np.ndarray:
    """As `to_grey` for integers past 8 bits, whose alpha may have another depth than their colour."""
    if values.ndim == 3 and values.shape[-1] in (2, 4):
        return to_grey(np.dstack([to_unit(values[..., :-1]), to_unit(values[..., -1])]))
    return to_grey(to_unit(values))
