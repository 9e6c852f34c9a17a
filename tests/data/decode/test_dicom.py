import io

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid

from cxr_jax import UserError, read_image
from cxr_jax.data.decode.images import decode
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
    assert decoded[1:] == ("DICOM", "007", "AP")
    np.testing.assert_allclose(decoded.pixels, UNIT, atol=1e-3)


def test_several_frames_are_refused(tmp_path):
    with pytest.raises(UserError, match="2 frames"):
        read_image(save(dicom(np.stack([scaled(12)] * 2)), tmp_path / "x"))
