import json
import math

import jax
import numpy as np
import pytest
from flax.traverse_util import unflatten_dict

from cxr_jax.errors import UserError
from cxr_jax.models.backbones.dinov2 import DINOV2_BASE, DINOV2_SMALL, UNUSED_TENSORS, DINOv2
from cxr_jax.pretrained.porter import port, variable_shapes
from tests.models.dinov2_golden import GOLDEN, SHAPES, TINY, seeded_images
from tests.models.golden import digest, seeded_tensor

EXPECTED = json.loads(GOLDEN.read_text())


@pytest.fixture(scope="module")
def variables():
    tensors = {
        name: seeded_tensor(name, tuple(shape))
        for name, shape in EXPECTED["tensors"].items()
        if name not in UNUSED_TENSORS
    }
    return unflatten_dict(port(tensors, DINOv2(**TINY), "seeded"), sep="/")


def features(variables, shape, **fields):
    model = DINOv2(**TINY, **fields)
    return jax.jit(lambda images: model.apply(variables, images, train=False))(seeded_images(shape))


@pytest.mark.parametrize("name", SHAPES)
def test_outputs_match_transformers(variables, name):
    found = digest(features(variables, SHAPES[name]))
    assert found["shape"] == EXPECTED[name]["shape"]
    for part in ("spread", "largest"):
        np.testing.assert_allclose(found[part], EXPECTED[name][part], atol=1e-5)


def test_bfloat16_products_stay_close_and_give_float32(variables):
    exact = features(variables, SHAPES["native"])
    rounded = features(variables, SHAPES["native"], product_dtype="bfloat16")
    assert rounded.dtype == np.float32
    assert 0 < np.abs(rounded - exact).max() < 0.02


@pytest.mark.parametrize(("make", "count"), [(DINOV2_SMALL, 22_056_192), (DINOV2_BASE, 86_579_712)])
def test_parameter_counts(make, count):
    assert sum(map(math.prod, variable_shapes(make(), 28).values())) == count


def test_a_size_between_patches_is_refused(variables):
    with pytest.raises(UserError, match="multiple of 4"):
        features(variables, (20, 22))
