"""DICOM files as a LiteRT export reads them, with pydicom and Pillow alone."""

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from cxr_jax.data.decode import codecs, read_image
from cxr_jax.errors import BadImage
from tests.data.writers import PICTURE, dicom, encapsulated, encoded, lossless_jpeg, save, scaled


def jpeg2000(bits, signed):
    container = f"{'i' if signed else 'u'}{1 if bits <= 8 else 2}"
    values = (scaled(bits).astype(int) - signed * 2 ** (bits - 1)).astype(container)
    stream = imagecodecs.jpeg2k_encode(values, codecformat="j2k", bitspersample=bits)
    return dicom(values, bits), stream, uid.JPEG2000Lossless


FILES = [
    (dicom(PICTURE, 8), encoded(Image.fromarray(PICTURE), "JPEG"), uid.JPEGBaseline8Bit),
    *(jpeg2000(bits, signed) for bits in (8, 12, 16) for signed in (False, True)),
]


@pytest.mark.parametrize(("dataset", "stream", "syntax"), FILES, ids=range(len(FILES)))
def test_pillow_reads_and_refuses_the_same(dataset, stream, syntax, tmp_path, monkeypatch):
    path = save(encapsulated(dataset, stream, syntax), tmp_path / "a.dcm")
    expected = read_image(path)
    monkeypatch.setattr(codecs, "imagecodecs", None)
    np.testing.assert_array_equal(read_image(path), expected)
    for ending in (b"", b"\xff\xd9"):
        cut = stream[: len(stream) * 3 // 4] + ending
        with pytest.raises(BadImage, match="truncated"):
            read_image(save(encapsulated(dataset, cut, syntax), path))


def test_what_pillow_cannot_read_names_the_library(tmp_path, monkeypatch):
    dataset = encapsulated(dicom(scaled(12)), lossless_jpeg(scaled(12), 12), uid.JPEGLosslessSV1)
    monkeypatch.setattr(codecs, "imagecodecs", None)
    with pytest.raises(BadImage, match=r"a\.dcm: .* pip install imagecodecs"):
        read_image(save(dataset, tmp_path / "a.dcm"))
