"""DICOM's display pipeline, from stored values to brightness, by PS3.3 C.11.

Its steps are the modality transform, the VOI transform and the presentation transform. pydicom
has functions for the first two, but their output ranges vary and its tables wrap around.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_color_lut, convert_color_space

from cxr_jax.data.decode.dicom_header import text
from cxr_jax.data.decode.levels import Scale, depth_for, find_scale, picture_values, sample_of
from cxr_jax.data.decode.strips import to_grey
from cxr_jax.errors import BadImage

Transform = Callable[[np.ndarray], np.ndarray]

# For telling whether a window was meant for these values.
_NEARLY_ALL = 0.85
_NEARLY_NONE = 0.01
_LEAST_CONTRAST = 0.1


def display_function(dataset: Dataset, stored: np.ndarray, photometric: str) -> Transform:
    """A function from any rows of `stored` to their brightness in [0, 1]."""
    if photometric == "PALETTE COLOR":
        return _palette_display(dataset, stored)
    if stored.ndim == 3:
        return _colour_display(dataset, stored, photometric)

    is_padding = _padding_test(dataset, stored.dtype)
    sample = sample_of(stored)
    if is_padding is not None and not is_padding(sample).all():
        sample = sample[~is_padding(sample)]
    lowest = int(stored.min() if is_padding is None else sample.min())
    to_unit = _grey_transform(dataset, sample, lowest)
    present = _presentation_transform(dataset, photometric)

    def display(values: np.ndarray) -> np.ndarray:
        brightness = present(to_unit(values))
        if is_padding is not None:
            brightness[is_padding(values)] = 0
        return brightness

    return display


def _palette_display(dataset: Dataset, stored: np.ndarray) -> Transform:
    indices = np.arange(int(stored.max()) + 1, dtype=stored.dtype)
    colours = apply_color_lut(indices[None], dataset)
    scale = Scale(0, depth_for(int(colours.max())))
    return to_grey(scale.to_unit(colours))[0].take


def _colour_display(dataset: Dataset, stored: np.ndarray, photometric: str) -> Transform:
    scale = find_scale(sample_of(stored), dataset.BitsStored)

    def display(values: np.ndarray) -> np.ndarray:
        if photometric in ("YBR_FULL", "YBR_FULL_422"):
            values = convert_color_space(values, "YBR_FULL", "RGB")
        return to_grey(scale.to_unit(values))

    return display


def _padding_test(dataset: Dataset, dtype: np.dtype) -> Transform | None:
    """A function that marks the stored values which the header declares to be padding."""
    value = dataset.get("PixelPaddingValue")
    limit = dataset.get("PixelPaddingRangeLimit")
    if not isinstance(value, int):
        return None
    ends = np.array([value, limit if isinstance(limit, int) else value])
    if dtype.itemsize == 2:  # Writers mix up the signed and the unsigned form of these two.
        ends = ends.astype(dtype)
    low, high = sorted(ends.tolist())
    return lambda values: (values >= low) & (values <= high)


def _grey_transform(dataset: Dataset, sample: np.ndarray, lowest: int) -> Transform:
    """Stored values to [0, 1], by the first VOI table or window that suits them, or by depth."""
    source = _holder(dataset, "PixelValueTransformationSequence")
    is_signed = sample.dtype.kind == "i"
    slope = _first_number(source, "RescaleSlope") or 1.0
    intercept = _first_number(source, "RescaleIntercept") or 0.0
    modality_tables = source.get("ModalityLUTSequence")
    if modality_tables:
        modality: Transform = _Table.read(modality_tables[0], dataset, is_signed).look_up
        can_be_negative = False
    else:
        modality = functools.partial(_rescale, slope=slope, intercept=intercept)
        can_be_negative = is_signed or slope < 0 or intercept < 0

    for voi in _voi_transforms(dataset, can_be_negative):
        if _suits(voi, modality(picture_values(sample))):
            return _chain(modality, voi)
    if modality_tables:
        return _chain(modality, find_scale(modality(sample)).to_unit)
    # With no window, a linear rescale can only change the polarity.
    scale = find_scale(sample, dataset.BitsStored, lowest)
    return _chain(scale.to_unit, _invert) if slope < 0 else scale.to_unit


def _voi_transforms(dataset: Dataset, can_be_negative: bool) -> Iterator[Transform]:
    """The file's VOI tables, and then its windows."""
    source = _holder(dataset, "FrameVOILUTSequence")
    for item in source.get("VOILUTSequence") or ():
        yield _Table.read(item, dataset, can_be_negative).to_unit
    function = text(source, "VOILUTFunction") or "LINEAR"
    centres, widths = _numbers(source, "WindowCenter"), _numbers(source, "WindowWidth")
    for centre, width in zip(centres, widths, strict=False):
        if width > 0:
            yield functools.partial(_window, centre=centre, width=width, function=function)


def _suits(voi: Transform, picture: np.ndarray) -> bool:
    """Whether a VOI transform shows the picture. One left over from another scale does not.

    A window that is narrow on purpose lies among the values, and clips them on both sides.
    """
    shown = voi(picture)
    less_clipped, more_clipped = sorted(_clipped_shares(shown))
    if np.ptp(shown) < _LEAST_CONTRAST or more_clipped > _NEARLY_ALL:
        return False
    whole_range = np.linspace(picture[0], picture[-1], 256)
    misses_range = max(_clipped_shares(voi(whole_range))) > _NEARLY_ALL
    is_one_sided = more_clipped > 0.5 and less_clipped < _NEARLY_NONE
    return not (misses_range and is_one_sided)


def _clipped_shares(unit: np.ndarray) -> tuple[float, float]:
    """The shares that are black and that are white, at 8 bits."""
    black = np.count_nonzero(unit < 0.5 / 255)
    white = np.count_nonzero(unit > 254.5 / 255)
    return float(black / unit.size), float(white / unit.size)


def _presentation_transform(dataset: Dataset, photometric: str) -> Transform:
    """The presentation table and the polarity. However many marks ask for it, one inversion."""
    is_inverted = photometric == "MONOCHROME1" or text(dataset, "PresentationLUTShape") == "INVERSE"
    if not dataset.get("PresentationLUTSequence"):
        return _invert if is_inverted else np.asarray
    table = _Table.read(dataset.PresentationLUTSequence[0], dataset, can_be_negative=False)

    def through_table(unit: np.ndarray) -> np.ndarray:
        return table.to_unit(table.first_input + unit * (len(table.entries) - 1))

    table_inverts = table.entries[0] > table.entries[-1]
    if is_inverted and not table_inverts:
        return _chain(through_table, _invert)
    return through_table


def _chain(first: Transform, second: Transform) -> Transform:
    return lambda values: second(first(values))


def _invert(unit: np.ndarray) -> np.ndarray:
    return 1 - unit


def _rescale(values: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    if slope == 1 and intercept == 0:
        return values
    return values * slope + intercept


def _window(values: np.ndarray, centre: float, width: float, function: str) -> np.ndarray:
    values = values.astype(np.float32)
    if function == "SIGMOID":
        return 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
    if function == "LINEAR":
        centre -= 0.5
        width = max(width - 1, 1e-6)
    return np.clip((values - centre) / width + 0.5, 0, 1)


@dataclasses.dataclass(frozen=True, slots=True)
class _Table:
    """A lookup table. Inputs beyond its ends take its first or last entry."""

    first_input: int
    entries: np.ndarray
    scale: Scale

    @classmethod
    def read(cls, item: Dataset, dataset: Dataset, can_be_negative: bool) -> "_Table":
        """The table in a sequence item of `dataset`, by PS3.3 C.11.1.1.1 and C.11.2.1.1."""
        length, first_input, bits = item.LUTDescriptor
        length = length % 2**16 or 2**16
        # A first input below zero is often written, or read, as an unsigned number.
        if first_input >= 2**15 and (can_be_negative or first_input + length > 2**16):
            first_input -= 2**16
        data = item.LUTData
        if not isinstance(data, bytes):
            entries = np.ravel(data).astype(np.uint16)
        elif bits <= 8 and len(data) < 2 * length:
            entries = np.frombuffer(data, np.uint8)
        else:
            is_little_endian = dataset.file_meta.TransferSyntaxUID.is_little_endian
            entries = np.frombuffer(data, "<u2" if is_little_endian else ">u2")
        if len(entries) < length:
            raise BadImage("is a DICOM file with a lookup table that is shorter than it declares")
        entries = entries[:length]
        return cls(first_input, entries, Scale(0, depth_for(int(entries.max()), bits)))

    def look_up(self, values: np.ndarray) -> np.ndarray:
        if values.dtype.kind == "f":
            values = np.rint(values)
        return self.entries.take(values.astype(np.intp) - self.first_input, mode="clip")

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        return self.scale.to_unit(self.look_up(values))


def _holder(dataset: Dataset, macro: str) -> Dataset:
    """Where a transform's attributes are: in the functional group `macro`, or at the top."""
    for keyword in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        groups = dataset.get(keyword)
        if groups and groups[0].get(macro):
            return groups[0][macro][0]
    return dataset


def _numbers(dataset: Dataset, keyword: str) -> list[float]:
    """A decimal attribute's values, leaving out those that are empty.

    They are parsed from the raw bytes, because pydicom refuses a decimal comma.
    """
    element = dataset.get_item(keyword)
    if element is None or not isinstance(element.value, bytes):
        return []
    written = element.value.replace(b",", b".").split(b"\\")
    stripped = [part.strip(b" \0") for part in written]
    numbers = [float(part) for part in stripped if part]
    if not all(map(math.isfinite, numbers)):
        raise ValueError("not a finite number")
    return numbers


def _first_number(dataset: Dataset, keyword: str) -> float | None:
    return next(iter(_numbers(dataset, keyword)), None)
