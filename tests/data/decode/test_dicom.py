import io

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid

from cxr_jax.data.decode import decode, read_image
from cxr_jax.data.examples import Header
from cxr_jax.errors import UserError
from tests.data.writers import PICTURE, dicom, encapsulated, lossless_jpeg, save, scaled

UNIT = PICTURE / 255
SYNTAXES = [
    uid.ExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.JPEGLosslessSV1,
    uid.JPEGBaseline8Bit,
]


def in_syntax(syntax):
    if syntax == uid.JPEGBaseline8Bit:
        stream = io.BytesIO()
        Image.fromarray(PICTURE).save(stream, "JPEG", quality=100)
        return encapsulated(dicom(PICTURE, 8), stream.getvalue(), syntax)
    dataset = dicom(scaled(12))
    if syntax == uid.JPEGLosslessSV1:
        return encapsulated(dataset, lossless_jpeg(scaled(12), 12), syntax)
    if syntax == uid.JPEGLSLossless:
        return encapsulated(dataset, imagecodecs.jpegls_encode(scaled(12)), syntax)
    if syntax == uid.JPEG2000Lossless:
        stream = imagecodecs.jpeg2k_encode(scaled(12), codecformat="j2k", bitspersample=12)
        return encapsulated(dataset, stream, syntax)
    if syntax.is_compressed:
        dataset.compress(syntax)
    return dataset


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_every_transfer_syntax(tmp_path, syntax):
    np.testing.assert_allclose(
        read_image(save(in_syntax(syntax), tmp_path / "IM0001")), UNIT, atol=0.01
    )


@pytest.mark.parametrize(
    ("values", "bits", "photometric"),
    [
        (PICTURE, 8, "MONOCHROME2"),
        (scaled(12).astype(np.int16) - 2048, 12, "MONOCHROME2"),
        (np.stack([PICTURE, PICTURE // 2, 255 - PICTURE], -1), 8, "RGB"),
    ],
)
def test_rle_holds_the_values_of_the_uncompressed_file(tmp_path, values, bits, photometric):
    dataset = dicom(values, bits, photometric)
    expected = read_image(save(dataset, tmp_path / "raw"))
    dataset.compress(uid.RLELossless)
    np.testing.assert_array_equal(read_image(save(dataset, tmp_path / "rle")), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("syntax", SYNTAXES)
def test_truncation_in_every_syntax(tmp_path, syntax):
    dataset = in_syntax(syntax)
    path = save(dataset, tmp_path / "cut")
    path.write_bytes(path.read_bytes()[:-700])
    with pytest.raises(UserError, match="truncated"):
        read_image(path)
    if syntax.is_compressed:  # a sound container around a cut stream
        (frame,) = pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=1)
        with pytest.raises(UserError, match="truncated"):
            read_image(save(encapsulated(dataset, frame[:-700], syntax), path))


@given(
    bits=st.sampled_from([10, 12, 15, 16]),
    signed=st.booleans(),
    inverted=st.booleans(),
    marked_twice=st.booleans(),
    rescale=st.sampled_from([(1, 0), (2, -1024), (0.5, 100)]),
    windowed=st.booleans(),
)
def test_however_it_is_stored_it_reads_the_same(
    tmp_path_factory, bits, signed, inverted, marked_twice, rescale, windowed
):
    top, (slope, intercept) = 2**bits - 1, rescale
    values = (top - scaled(bits) if inverted else scaled(bits)).astype(int) - signed * 2 ** (
        bits - 1
    )
    tags = {"RescaleSlope": slope, "RescaleIntercept": intercept}
    if windowed:
        centre = slope * (values.min() + top / 2) + intercept
        tags.update(WindowCenter=[centre + 0.5, 5], WindowWidth=[slope * top + 1, 10])
    if inverted and marked_twice:
        tags["PresentationLUTShape"] = "INVERSE"
    dataset = dicom(
        values.astype("i2" if signed else "u2"),
        bits,
        "MONOCHROME1" if inverted else "MONOCHROME2",
        **tags,
    )
    np.testing.assert_allclose(
        read_image(save(dataset, tmp_path_factory.mktemp("dicom") / "x")), UNIT, atol=2e-3
    )


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_windows_match_pydicom(tmp_path, function):
    dataset = dicom(scaled(12), WindowCenter=1500, WindowWidth=1200, VOILUTFunction=function)
    expected = pydicom.pixels.apply_windowing(scaled(12), dataset) / 4095
    np.testing.assert_allclose(read_image(save(dataset, tmp_path / "x")), expected, atol=1e-5)


def test_a_voi_table_follows_the_modality_transform(tmp_path):
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [256, 100, 12])
    table.add_new("LUTData", "US", np.rint(np.linspace(0, 1, 256) ** 2 * 4095).astype(int).tolist())
    dataset = dicom(PICTURE, 8, RescaleSlope=1, RescaleIntercept=100, VOILUTSequence=[table])
    np.testing.assert_allclose(read_image(save(dataset, tmp_path / "x")), UNIT**2, atol=1e-3)


def test_a_file_with_no_preamble_gives_its_patient_and_view(tmp_path):
    dataset = dicom(scaled(12), 16, PatientID="007", ViewPosition="AP")
    del dataset.file_meta
    dataset.save_as(tmp_path / "x", implicit_vr=True, little_endian=True)
    decoded = decode(tmp_path / "x")
    assert decoded.format == "DICOM"
    assert decoded.header == Header(patient="007", view="AP")
    np.testing.assert_array_equal(decoded.pixels, PICTURE)


def test_several_frames_are_refused(tmp_path):
    with pytest.raises(UserError, match="2 frames"):
        read_image(save(dicom(np.stack([scaled(12)] * 2)), tmp_path / "x"))


def frame_of(dataset):
    (frame,) = pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=1)
    return frame


@pytest.mark.parametrize("syntax", SYNTAXES[2:])
@pytest.mark.parametrize("share", [0.33, 0.6, 0.9])
@pytest.mark.parametrize("ending", ["marker", "zeros"])
def test_a_cut_stream_is_refused_however_it_ends(tmp_path, syntax, share, ending):
    dataset = in_syntax(syntax)
    frame = frame_of(dataset)
    start = frame[: int(share * len(frame))]
    cut = start + b"\xff\xd9" if ending == "marker" else start.ljust(len(frame), b"\0")
    with pytest.raises(UserError, match="truncated"):
        decode(save(encapsulated(dataset, cut, syntax), tmp_path / "x"))


@pytest.mark.parametrize("syntax", SYNTAXES[2:])
@pytest.mark.parametrize("padding", [b"\0" * 1000, b"\xff" * 300])
def test_padding_after_a_stream_is_ignored(tmp_path, syntax, padding):
    dataset = in_syntax(syntax)
    padded = encapsulated(dataset, frame_of(dataset) + padding, syntax)
    np.testing.assert_allclose(read_image(save(padded, tmp_path / "x")), UNIT, atol=0.01)


@pytest.mark.parametrize("lossless", [False, True])
def test_12_bit_jpeg_may_end_in_middle_grey_but_not_early(tmp_path, lossless):
    values = scaled(12)
    values[-16:] = 2048
    stream = imagecodecs.jpeg8_encode(values, bitspersample=12, lossless=lossless)
    syntax = uid.JPEGLosslessSV1 if lossless else uid.JPEGExtended12Bit
    path = save(encapsulated(dicom(values), stream, syntax), tmp_path / "x")
    np.testing.assert_allclose(read_image(path), values / 4095, atol=0.01)
    save(encapsulated(dicom(values), stream[: len(stream) // 2] + b"\xff\xd9", syntax), path)
    with pytest.raises(UserError, match="truncated"):
        decode(path)


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEG2000Lossless])
def test_signed_streams(tmp_path, syntax):
    values = scaled(12).astype(np.int16) - 2048
    if syntax == uid.JPEGLosslessSV1:
        stream = lossless_jpeg(values.view(np.uint16) & 4095, 12)
    else:
        stream = imagecodecs.jpeg2k_encode(values, codecformat="j2k", bitspersample=12)
    path = save(encapsulated(dicom(values), stream, syntax), tmp_path / "x")
    np.testing.assert_array_equal(decode(path).pixels, PICTURE)


def test_colour_jpeg_becomes_luminance(tmp_path):
    colour = np.dstack([PICTURE, PICTURE // 2, 255 - PICTURE])
    dataset = dicom(colour, 8, "RGB", PhotometricInterpretation="YBR_FULL")
    encapsulated(dataset, imagecodecs.jpeg8_encode(colour, level=100), uid.JPEGBaseline8Bit)
    expected = colour @ [0.299, 0.587, 0.114] / 255
    assert np.abs(read_image(save(dataset, tmp_path / "x")) - expected).mean() < 0.005
