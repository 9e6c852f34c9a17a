"""Which stored numbers are black and white, where a file does not say.

The scale comes from the picture itself. Hot pixels, lettering and borders have no say in it.
"""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from cxr_jax.data.decode.strips import to_grey

# The depths that detectors write. Wider containers rarely say which one they hold.
_DEPTHS = (8, 10, 12, 14, 15, 16)
_SAMPLE_SIZE = 2**15
_FEWEST_LEVELS = 16  # With fewer there is no picture to tell stray values from.
_OUTSIDE_CORE = 0.05  # the share, at each end, that lettering or a marker may take
_FEW = 0.001  # the share, at each end, that never counts, however near the rest it lies


@dataclasses.dataclass(frozen=True, slots=True)
class Scale:
    """The range of `bits` bits that starts at `black`."""

    black: int
    bits: int

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        """Values as float32 in [0, 1]. Those beyond the scale are black or white."""
        unit = values.astype(np.float32)
        unit -= self.black
        unit /= np.float32(2**self.bits - 1)
        return unit.clip(0, 1, out=unit)


def sample_of(values: np.ndarray) -> np.ndarray:
    """Some thousands of an image's pixels, spread over all its rows and columns."""
    height, width = values.shape[:2]
    step = max(1, height * width // _SAMPLE_SIZE)
    while math.gcd(step, width) > 1:
        step += 1
    return values.reshape(height * width, *values.shape[2:])[::step]


def picture_values(sample: np.ndarray) -> np.ndarray:
    """The sample's values in order, without those that are no part of the picture.

    Those are the lowest and the highest value, which borders and lettering take; whatever lies
    further from the core of the values than the core is wide; and then a few at each end.
    """
    # NumPy sorts bytes several times slower than wider numbers.
    ordered = np.sort(sample.astype(np.promote_types(sample.dtype, np.int32)), axis=None)
    if np.count_nonzero(ordered[1:] != ordered[:-1]) < _FEWEST_LEVELS:
        return ordered
    inner = ordered[(ordered > ordered[0]) & (ordered < ordered[-1])]
    core = _trimmed(inner, _OUTSIDE_CORE)
    low, high = float(core[0]), float(core[-1])
    reach = high - low
    near = inner[(inner >= low - reach) & (inner <= high + reach)]
    return _trimmed(near, _FEW)


def _trimmed(ordered: np.ndarray, share: float) -> np.ndarray:
    count = int(share * len(ordered))
    return ordered[count : len(ordered) - count]


def depth_for(span: int, declared_bits: int | None = None) -> int:
    """The declared depth if it holds `span`, or else the smallest usual depth that does.

    Writers often declare all 16 bits whatever they hold, so that much is not believed.
    """
    needed = span.bit_length()
    if declared_bits is not None and needed <= declared_bits < 16:
        return declared_bits
    return next((depth for depth in _DEPTHS if depth >= needed), needed)


def find_scale(
    sample: np.ndarray, declared_bits: int | None = None, lowest: int | None = None
) -> Scale:
    """The scale that holds a sample's picture. `lowest` is the whole image's least value."""
    picture = picture_values(sample)
    low = min(int(picture[0]), 0)
    high = int(picture[-1])
    bits = depth_for(high - low, declared_bits)
    half = 2 ** (bits - 1)
    if -half <= low < 0 and high < half:  # signed values that are centred on zero
        return Scale(-half, bits)
    if lowest is not None:
        is_near = low - half // 4 <= lowest < low
        if is_near and high - lowest < 2**bits:
            return Scale(lowest, bits)
    return Scale(low, bits)


def wide_brightness(
    sample: np.ndarray, lowest: int | None = None
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from integers past 8 bits to grey, given a sample (N,) or (N, channels)."""
    has_alpha = sample.ndim == 2 and sample.shape[-1] in (2, 4)
    if not has_alpha:
        scale = find_scale(sample, lowest=lowest)
        return lambda values: to_grey(scale.to_unit(values))

    # Alpha may have another depth than colour, and what it hides has no say in the scale.
    alpha = sample[:, -1]
    visible = sample[alpha > 0] if alpha.any() else sample
    colour_scale = find_scale(visible[:, :-1])
    alpha_scale = Scale(0, depth_for(int(alpha.max())))

    def brightness(values: np.ndarray) -> np.ndarray:
        grey = to_grey(colour_scale.to_unit(values[..., :-1]))
        return grey * alpha_scale.to_unit(values[..., -1])

    return brightness
