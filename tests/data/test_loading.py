import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from cxr_jax import UserError
from cxr_jax.data.decode import grey_pixels
from cxr_jax.data.loading import open_source
from cxr_jax.data.tfds_view import Radiographs
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.workflows.prepare import prepare
from tests.data.writers import PICTURE, dicom, save, scaled, wide_png
from tests.helpers import ROOT

SMALL = Preprocessing(24)


def view_of(image):
    return SMALL.view(grey_pixels(image)).pixels


def test_tfds_the_prepared_file_and_the_decoder_give_the_same_batches(manifest, packed):
    sets = open_source(str(manifest), SMALL), open_source(str(packed), SMALL)
    batches = [np.array([[5, 70, 5], [0, 33, 2]]), np.array([[71]])]
    decoded = np.array([view_of(example.path) for example in sets[0].examples])
    for data in sets:
        for rows, images in zip(batches, Radiographs(data).stream(batches), strict=True):
            np.testing.assert_array_equal(images, decoded[rows])
    assert sets[0].summary() == sets[1].summary()
    assert "synthetic" in sets[1].origin


def test_streams_start_no_tuner_for_an_epoch_to_wait_on(manifest):
    pipeline = Radiographs(open_source(str(manifest), SMALL)).pipeline([np.array([0])])
    assert pipeline.options().autotune.enabled is False


def test_an_image_is_decoded_once_for_every_use_and_size(manifest, own_cache, monkeypatch):
    open_source(str(manifest), None)
    expected = view_of(manifest.parent / "images" / "clear" / "phantom_00000.png")
    monkeypatch.delattr(Image, "open")
    np.testing.assert_array_equal(next(open_source(str(manifest), SMALL).views()), expected)


def test_a_changed_file_is_decoded_again(own_manifest):
    before = open_source(str(own_manifest), SMALL)
    Image.fromarray(PICTURE).save(before.examples[3].path)
    after = open_source(str(own_manifest), SMALL)
    assert after.fingerprint != before.fingerprint
    np.testing.assert_array_equal(next(after.views([3])), view_of(PICTURE))


def test_bad_files_are_listed_together_or_skipped_on_request(own_manifest):
    first, second = sorted(own_manifest.parent.glob("images/clear/*"))[:2]
    first.unlink()
    second.write_text("<html>")
    with pytest.raises(UserError, match=f"(?s)2 of 72.*{first}.*row 2, column 'path'.*{second}"):
        open_source(str(own_manifest), SMALL)
    data = open_source(str(own_manifest), SMALL, skip_bad=True)
    assert (data.summary().images, data.summary().skipped_files) == (70, 2)
    np.testing.assert_array_equal(next(data.views([0])), view_of(data.examples[0].path))


def test_a_passing_read_error_is_not_remembered(own_manifest, own_cache, monkeypatch):
    def failing(*_, **__):
        raise OSError(5, "Input/output error")

    with monkeypatch.context() as patch, pytest.raises(UserError, match="nput/output error"):
        patch.setattr(Image, "open", failing)
        open_source(str(own_manifest), SMALL)
    assert len(open_source(str(own_manifest), SMALL)) == 72


def test_prepare_refuses_to_replace_other_files_or_serve_another_size(manifest, packed):
    with pytest.raises(UserError, match="not a prepared file"):
        prepare(str(manifest), manifest, SMALL)
    with pytest.raises(UserError, match="--image-size 32"):
        open_source(str(packed), Preprocessing(32))


def test_a_damaged_prepared_file_is_refused(packed, tmp_path):
    content = packed.read_bytes()
    for damaged in (content[: len(content) // 2], content[:200] + bytes(20) + content[220:]):
        (tmp_path / "damaged.cxr").write_bytes(damaged)
        with pytest.raises(UserError, match="Prepare it again"):
            list(open_source(str(tmp_path / "damaged.cxr"), SMALL).views())


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_huge_images_are_refused_under_a_memory_cap(tmp_path):
    for side in (13_100, 60_000):
        (tmp_path / f"{side}.png").write_bytes(wide_png(np.zeros((2, 2, 3)), (side, side)))
    save(dicom(scaled(12), Rows=60_000, Columns=60_000), tmp_path / "huge.dcm")
    code = """
import resource, sys, cxr_jax.data.decode.dicom, cxr_jax.data.decode.images as images
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**27,) * 2)
for path in sys.argv[1:]:
    try: images.read_image(path)
    except images.BadImage as error: print(error)
"""
    out = subprocess.check_output(
        [sys.executable, "-c", code, *tmp_path.iterdir()], cwd=ROOT, text=True
    )
    assert out.count("170 megapixels") == 3
