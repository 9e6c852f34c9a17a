import numpy as np
import pytest
from pydicom import uid

from cxr_jax.data.decode import decode
from cxr_jax.errors import BadImage
from tests.data.writers import PICTURE, dicom, item, lookup_table, save, scaled

RAMP = np.arange(4096)


@pytest.fixture
def shown(tmp_path):
    return lambda dataset: decode(save(dataset, tmp_path / "x")).pixels.astype(int)


def assert_close(pixels, expected=PICTURE):
    assert np.abs(pixels - expected).max() <= 1


@pytest.mark.parametrize(
    ("bits", "packed"), [(8, None), (8, "u1"), (8, "<u2"), (12, None), (16, "<u2")]
)
def test_a_voi_table_of_any_depth(shown, bits, packed):
    table = lookup_table(RAMP / 4095 * (2**bits - 1), bits=bits, packed=packed)
    assert_close(shown(dicom(scaled(12), VOILUTSequence=[table])))


@pytest.mark.parametrize("first", [-2048, 2**16 - 2048])
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_a_voi_table_that_starts_below_zero(shown, first, signed, syntax):
    if signed:
        dataset = dicom(scaled(12).astype(np.int16) - 2048)
    else:
        dataset = dicom(scaled(12), RescaleSlope=1, RescaleIntercept=-2048)
    dataset.VOILUTSequence = [lookup_table(RAMP**2 / 4095, first, packed="<u2")]
    dataset.file_meta.TransferSyntaxUID = syntax
    assert_close(shown(dataset), (PICTURE / 255) ** 2 * 255)


def test_a_modality_table(shown):
    dataset = dicom(4095 - scaled(12), ModalityLUTSequence=[lookup_table(RAMP[::-1], bits=16)])
    assert_close(shown(dataset))


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_a_falling_presentation_table_inverts_once(shown, photometric):
    table = lookup_table(np.linspace(1, 0, 1024) ** 2 * 1023, bits=10)
    dataset = dicom(4095 - scaled(12), 12, photometric, PresentationLUTSequence=[table])
    assert_close(shown(dataset), (PICTURE / 255) ** 2 * 255)


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("low", [65535, 60000])
def test_padding_is_black_and_sets_no_scale(shown, photometric, low):
    values = 4095 - scaled(12) if photometric == "MONOCHROME1" else scaled(12)
    padding = np.linspace(low, 65535, values.size).astype(np.uint16).reshape(values.shape)
    dataset = dicom(np.vstack([values, padding]), 16, photometric)
    dataset.add_new("PixelPaddingValue", "US", 65535)
    dataset.add_new("PixelPaddingRangeLimit", "US", low)
    assert_close(shown(dataset), np.vstack([PICTURE, 0 * PICTURE]))


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("padding", [-32768, -2000])
def test_a_negative_border_sets_no_scale(shown, declared, padding):
    dataset = dicom(np.pad(scaled(12).astype(np.int16), 5, constant_values=padding), 16)
    if declared:
        dataset.add_new("PixelPaddingValue", "SS", padding)
    assert_close(shown(dataset), np.pad(PICTURE, 5))


@pytest.mark.parametrize("shift", [0, 4])
@pytest.mark.parametrize("signed", [False, True])
def test_high_bit_whether_or_not_it_is_true(shown, shift, signed):
    values = scaled(12).astype(np.int16) - 2048 if signed else scaled(12)
    assert_close(shown(dicom(values << shift, 16, BitsStored=12, HighBit=15)))


def test_empty_rescale_tags_mean_no_rescale(shown):
    window = {"WindowCenter": 2048, "WindowWidth": 4096}
    assert_close(shown(dicom(scaled(12), RescaleSlope=None, RescaleIntercept=None, **window)))


def test_a_decimal_comma(tmp_path):
    dataset = dicom(scaled(11), WindowCenter="512.25", WindowWidth="1024.0")
    path = save(dataset, tmp_path / "x")
    dataset.update({"RescaleSlope": "0.5000", "RescaleIntercept": "0"})
    content = save(dataset, path).read_bytes()
    for number in (b"512.25", b"1024.0", b"0.5000"):
        content = content.replace(number, number.replace(b".", b","))
    path.write_bytes(content)
    assert_close(decode(path).pixels.astype(int))


@pytest.mark.parametrize(
    "groups", ["SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"]
)
def test_transforms_in_functional_groups(shown, groups):
    group = item(
        PixelValueTransformationSequence=[item(RescaleSlope=2, RescaleIntercept=100)],
        FrameVOILUTSequence=[item(WindowCenter=1124, WindowWidth=2047)],
    )
    assert_close(shown(dicom(scaled(10), 12, **{groups: [group]})))


@pytest.mark.parametrize(("centre", "width"), [(128, 256), (-600, 400), (32768, 65536), (9e3, 99)])
def test_a_window_that_misses_the_values_is_set_aside(shown, centre, width):
    assert_close(shown(dicom(scaled(12), WindowCenter=centre, WindowWidth=width)))
    two_windows = {"WindowCenter": [centre, 4096], "WindowWidth": [width, 8192]}
    assert_close(shown(dicom(scaled(12), **two_windows)), PICTURE / 2)


def test_a_narrow_window_among_the_values_stands(shown):
    centre = int(np.median(scaled(12)))
    dataset = dicom(scaled(12), WindowCenter=centre + 0.5, WindowWidth=256)
    assert_close(shown(dataset), np.clip(scaled(12) - (centre - 127.5), 0, 255))


def test_a_short_table_is_refused(shown):
    table = lookup_table(RAMP)
    table.LUTData = table.LUTData[:100]
    with pytest.raises(BadImage, match="lookup table"):
        shown(dicom(scaled(12), VOILUTSequence=[table]))
