import jax
import numpy as np
import pytest

from cxr_jax import load_config
from cxr_jax.preprocess.augment import apply_transform, draw_transform
from tests.data.writers import PICTURE

SETTINGS = load_config("attn_vgg16_d1").augment


@pytest.mark.parametrize(("fill", "their_fill"), [("nearest", "nearest"), ("zero", "constant")])
def test_it_matches_keras_for_the_same_parameters(fill, their_fill):
    from keras.src.legacy.preprocessing.image import ImageDataGenerator

    image = PICTURE[:52].astype(np.float32)
    for seed in range(8):
        t = draw_transform(jax.random.key(seed), SETTINGS, image.shape)._replace(shear=seed * 3.0)
        names = (
            "theta",
            "tx",
            "ty",
            "shear",
            "zx",
            "zy",
            "channel_shift_intensity",
            "flip_horizontal",
            "flip_vertical",
        )
        values = map(float, (t.rotation, *t.shift, t.shear, *t.zoom, t.intensity * 255, *t.flip))
        expected = ImageDataGenerator(fill_mode=their_fill).apply_transform(
            image[..., None], dict(zip(names, values, strict=True))
        )
        np.testing.assert_allclose(
            apply_transform(image / 255, t, fill), expected[..., 0] / 255, atol=1e-4
        )


def test_draws_fill_the_papers_ranges():
    t = jax.vmap(lambda key: draw_transform(key, SETTINGS, (100, 100)))(
        jax.random.split(jax.random.key(0), 2000)
    )
    for values, limit in (
        (t.rotation, 50),
        (t.shift, 20),
        (t.shear, 0.25),
        (t.zoom - 1, 0.1),
        (t.intensity, 20 / 255),
    ):
        np.testing.assert_allclose([values.min(), values.max()], [-limit, limit], rtol=0.02)
    np.testing.assert_allclose(t.flip.mean(0), 0.5, atol=0.04)
