import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from cxr_jax import UserError
from cxr_jax.data.decode.images import load_images
from cxr_jax.data.loading import open_source, prepare
from tests.data.writers import PICTURE, dicom, save, scaled, wide_png
from tests.helpers import ROOT


def test_tfds_the_prepared_file_and_the_decoder_give_the_same_batches(manifest, packed):
    sets = open_source(str(manifest), 24), open_source(str(packed), 24)
    batches = [np.array([[5, 70, 5], [0, 33, 2]]), np.array([[71]])]
    decoded = np.array(list(load_images([e.path for e in sets[0].examples], 24)))
    for data in sets:
        for rows, images in zip(batches, data.store.stream(batches), strict=True):
            np.testing.assert_array_equal(images, decoded[rows])
    assert sets[0].summary() == sets[1].summary()
    assert "synthetic" in sets[1].origin


def test_streams_start_no_tuner_for_an_epoch_to_wait_on(manifest, monkeypatch):
    import tensorflow as tf

    store = open_source(str(manifest), 24).store
    monkeypatch.setattr(tf.data.Dataset, "as_numpy_iterator", tf.data.Dataset.options)
    assert store.stream([np.array([0])]).autotune.enabled is False


def test_a_changed_file_is_decoded_again(own_manifest):
    before = open_source(str(own_manifest), 24)
    Image.fromarray(PICTURE).save(before.examples[3].path)
    after = open_source(str(own_manifest), 24)
    assert after.fingerprint != before.fingerprint
    np.testing.assert_array_equal(
        next(after.images(np.array([3]))), next(load_images([PICTURE], 24))
    )


@pytest.mark.parametrize("tfds", [True, False])
def test_bad_files_are_listed_together_or_skipped_on_request(own_manifest, tfds):
    first, second = sorted(own_manifest.parent.glob("images/clear/*"))[:2]
    first.unlink()
    second.write_text("<html>")
    with pytest.raises(UserError, match=f"(?s)2 of 72.*{first}.*row 2, column 'path'.*{second}"):
        open_source(str(own_manifest), 24, tfds=tfds)
    data = open_source(str(own_manifest), 24, skip_bad=True, tfds=tfds)
    assert (data.summary()["images"], data.summary()["skipped_files"]) == (70, 2)
    np.testing.assert_array_equal(
        next(data.images(np.array([0]))), next(load_images([data.examples[0].path], 24))
    )


def test_prepare_refuses_to_replace_other_files_or_serve_another_size(manifest, packed):
    with pytest.raises(UserError, match="not a prepared file"):
        prepare(str(manifest), manifest, 24)
    with pytest.raises(UserError, match="--image-size 32"):
        open_source(str(packed), 32)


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
