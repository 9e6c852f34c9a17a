import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from cxr_jax.data.decode import MAX_PIXELS, decode, grey_pixels
from cxr_jax.data.decode.limits import room_for
from cxr_jax.errors import BadImage
from tests.data.writers import PICTURE, dicom, save, scaled, wide_png


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("side", [13_100, 60_000])
def test_a_file_past_the_limit_is_refused_from_its_header(tmp_path, side):
    save(dicom(scaled(12), Rows=side, Columns=side), tmp_path / "dicom")
    (tmp_path / "png").write_bytes(wide_png(np.dstack([scaled(12)] * 3), (side, side)))
    for image in (*tmp_path.iterdir(), np.broadcast_to(np.uint8(1), (side, side))):
        with pytest.raises(BadImage, match="170 megapixels"):
            grey_pixels(image)


def test_threads_together_stay_within_the_limit():
    in_use, totals = [], []

    def hold(pixels):
        with room_for(1, pixels):
            in_use.append(pixels)
            totals.append(sum(in_use))
            time.sleep(0.01)
            in_use.remove(pixels)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(hold, [MAX_PIXELS, MAX_PIXELS // 2, 5, MAX_PIXELS // 3] * 5))
    assert max(totals) == MAX_PIXELS


def test_a_windowed_file_is_never_copied_as_floats(tmp_path):
    values = np.tile(scaled(12), (40, 40))
    path = save(dicom(values, WindowCenter=2048, WindowWidth=4096), tmp_path / "x")
    decode(path)  # so that imports are not counted
    tracemalloc.start()
    decode(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5 * values.size


def test_plain_files_need_no_dicom_libraries(tmp_path):
    paths = [tmp_path / "x.png", tmp_path / "x.jpg"]
    for path in paths:
        Image.fromarray(PICTURE).save(path)
    script = """
import sys
from cxr_jax.data.decode import grey_pixels
for path in sys.argv[1:]:
    grey_pixels(grey_pixels(path))
assert not {"pydicom", "imagecodecs", "jax"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, *paths], check=True)
