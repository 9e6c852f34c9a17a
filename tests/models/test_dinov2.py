import json
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax.traverse_util import unflatten_dict

from cxr_jax.errors import UserError
from cxr_jax.models.backbones.dinov2 import (
    DINOV2_BASE,
    DINOV2_SMALL,
    UNUSED_TENSORS,
    DINOv2,
)
from cxr_jax.models.precision import in_precision
from cxr_jax.models.pretrained.dinov2_folder import DINOv2Folder
from cxr_jax.models.pretrained.fetching import load_weights
from cxr_jax.models.pretrained.initial import load_pretrained
from cxr_jax.models.pretrained.porter import port, variable_shapes
from cxr_jax.models.registry import CATALOG
from tests.helpers import assert_close
from tests.models.dinov2_golden import (
    CONFIG,
    GOLDEN,
    PRETRAINED_SHAPE,
    PROCESSOR,
    SHAPES,
    TINY,
    seeded_images,
    write_folder,
)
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


@pytest.mark.parametrize("name", ["small", pytest.param("base", marks=pytest.mark.slow)])
def test_pinned_weights_match_transformers(real_data, name):
    weights = CATALOG[f"dinov2_{name}"]
    pinned = unflatten_dict(load_weights(weights, "imagenet")[0], sep="/")
    apply = jax.jit(
        lambda variables, images: weights.backbone().apply(variables, images, train=False)
    )
    found = digest(apply(pinned, seeded_images(PRETRAINED_SHAPE)))
    # To 1e-4 of the largest activation, which is about 24, as for the other backbones.
    ours, theirs = (own["spread"] + own["largest"] for own in (found, EXPECTED[name]))
    assert_close(np.array(ours), np.array(theirs))


@pytest.mark.parametrize(("precision", "error"), [("bfloat16", 0.02), ("int8", 0.05)])
def test_rounded_products_stay_close_and_give_float32(variables, precision, error):
    exact = features(variables, SHAPES["native"])
    rounded = features(in_precision(variables, precision), SHAPES["native"])
    assert rounded.dtype == np.float32
    assert 0 < np.abs(rounded - exact).max() < error


@pytest.mark.parametrize(("make", "count"), [(DINOV2_SMALL, 22_056_192), (DINOV2_BASE, 86_579_712)])
def test_parameter_counts(make, count):
    assert sum(map(math.prod, variable_shapes(make()).values())) == count


def test_a_size_between_patches_is_refused(variables):
    with pytest.raises(UserError, match="multiple of 4"):
        features(variables, (20, 22))


@pytest.mark.parametrize(
    ("prefix", "dtype", "tolerance"), [("", np.float32, 1e-5), ("dinov2.", jnp.bfloat16, 0.05)]
)
def test_a_folder_gives_the_outputs_of_transformers(tmp_path, prefix, dtype, tolerance):
    folder = DINOv2Folder.read(write_folder(tmp_path, prefix=prefix, dtype=dtype))
    assert (folder.size, folder.mean, folder.std) == (20, (0.5307,) * 3, (0.2583,) * 3)
    assert folder.module() == DINOv2(**TINY)
    found = digest(features(unflatten_dict(folder.variables(), sep="/"), SHAPES["oblong"]))
    np.testing.assert_allclose(found["spread"], EXPECTED["oblong"]["spread"], atol=tolerance)


def test_a_processor_that_neither_crops_nor_normalises(tmp_path):
    processor = {**PROCESSOR, "do_center_crop": False, "do_normalize": False}
    folder = DINOv2Folder.read(write_folder(tmp_path, processor=processor))
    assert (folder.size, folder.mean, folder.std) == (24, (0, 0, 0), (1, 1, 1))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"config": {**CONFIG, "model_type": "vit"}}, "model_type = 'vit'"),
        ({"config": {**CONFIG, "use_swiglu_ffn": True}}, "use_swiglu_ffn = True"),
        ({"config": {**CONFIG, "num_hidden_layers": 3}}, "do not fit"),
        ({"config": []}, "holds no settings"),
        ({"processor": {"size": 20}}, "image_mean"),
    ],
)
def test_another_kind_of_folder_is_refused(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        DINOv2Folder.read(write_folder(tmp_path, **changes)).variables()


def test_a_missing_file_is_named(tmp_path):
    (write_folder(tmp_path) / "preprocessor_config.json").unlink()
    with pytest.raises(UserError, match="lacks preprocessor_config"):
        DINOv2Folder.read(tmp_path)


def test_a_repository_is_fetched_by_name_and_its_revision_recorded(tmp_path, monkeypatch):
    (tmp_path / "abc123").mkdir()
    snapshot = write_folder(tmp_path / "abc123")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda _, name: snapshot / name)
    variables, (origin,) = load_pretrained(None, "lung_dinov2_small", "someone/rad-dino")
    assert origin.origin == "someone/rad-dino@abc123"
    assert variables["params/backbone/layernorm/scale"].shape == (24,)
