import numpy as np

from cxr_jax.data.duplicates.bars import without_bars


def test_bars_and_the_pixels_beside_them_take_the_values_further_in():
    picture = np.random.default_rng(0).integers(10, 256, (8, 8), np.uint8)
    barred = picture.copy()
    barred[:2] = 0
    barred[:, -1] = 2
    painted, untouched = without_bars(np.array([barred, picture]))
    np.testing.assert_array_equal(painted, np.pad(picture[3:, :6], ((3, 0), (0, 2)), "edge"))
    np.testing.assert_array_equal(untouched, picture)
