import json
import math

import jax
import numpy as np
import pytest
from flax.traverse_util import unflatten_dict
from safetensors.numpy import save_file

from cxr_jax import UserError, create_model, register_backbone
from cxr_jax.files import file_hash
from cxr_jax.models.heads import HEADS
from cxr_jax.models.pretrained import fetching
from cxr_jax.models.pretrained.initial import load_pretrained
from cxr_jax.models.pretrained.porter import port, torch_shapes, variable_shapes, write_tensors
from cxr_jax.models.registry import ARCHITECTURES, CATALOG
from tests.helpers import assert_close, normal
from tests.models.golden import GOLDEN, digest, golden_input, seeded_tensor
from tests.models.pinned import PINNED, measure

# Three classes at 150 px, without batch statistics.
PARAMETERS = {
    "attn_vgg16": 18_273_957,
    "attn_vgg19": 21_223_845,
    "attn_only_vgg16": 7_657_125,
    "conv_only_vgg16": 18_253_123,
    "renet1": 12_946_475,
    "renet1_average": 12_946_475,
    "renet1_max": 12_946_475,
    "renet1_strided": 12_946_475,
    "renet2": 15_892_523,
    "renet2_average": 15_892_523,
    "renet2_max": 15_892_523,
    "renet2_strided": 15_892_523,
    "vgg16": 16_812_867,
    "vgg19": 22_122_563,
    "resnet18": 14_454_339,
    "resnet50": 36_616_259,
    "densenet121": 11_149_187,
    "densenet201": 25_958_275,
    "inception_v3": 26_505_187,
    "inception_resnet_v2": 57_846_435,
    "mobilenet": 9_761_603,
    "efficientnet_b0": 12_200_575,
    "xception": 33_915_179,
    "googlenet": 12_154_531,
    "squeezenet": 11_340_355,
    "convnext_tiny": 27_868_003,
    "pyramid_resnet": 2_841_923,
    "pyramid_duo": 4_114_979,
    "pyramid_wide": 4_313_507,
    "dinov2_small": 22_081_027,
    "dinov2_base": 86_629_123,
    "lung_dinov2_small": 22_061_967,
    "lung_dinov2_base": 86_591_247,
    "coronet": 33_915_179,
    "luz": 4_733_311,
    "ncovnet": 14_846_787,
}


def count(name, classes, size=150, prefix="params/"):
    return sum(
        math.prod(shape)
        for key, shape in variable_shapes(create_model(name, classes), size).items()
        if key.startswith(prefix)
    )


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_parameter_counts(name):
    assert count(name, 3) == PARAMETERS[name]


def test_counts_that_the_papers_and_their_authors_give():
    assert count("attn_vgg16", 3) == 18_273_957
    assert count("attn_vgg16", 4) == 18_274_214
    assert count("attn_vgg19", 3) == 21_223_845
    assert count("coronet", 4, prefix="") == 33_969_964
    assert count("ncovnet", 4, prefix="params/head") == 132_356


def seeded(name):
    return {
        key: seeded_tensor(key, shape)
        for key, shape in torch_shapes(variable_shapes(CATALOG[name].backbone())).items()
    }


def assert_golden(name, kind, variables):
    backbone = CATALOG[name].backbone()
    apply = jax.jit(lambda v, x: backbone.apply(v, x, train=False))
    ours, theirs = (
        digest(apply(unflatten_dict(variables, sep="/"), golden_input())),
        json.loads(GOLDEN.read_text())[name][kind],
    )
    assert ours["shape"] == theirs["shape"]
    assert_close(
        np.array(ours["spread"] + ours["largest"]), np.array(theirs["spread"] + theirs["largest"])
    )


@pytest.mark.parametrize("name", [name for name in CATALOG if "dinov2" not in name])
def test_backbones_match_pytorch_on_seeded_weights(name):
    assert_golden(name, "seeded", port(seeded(name), CATALOG[name].backbone(), name))


def test_downloaded_weights_match_timm(real_data):
    variables, origin = fetching.load_weights(CATALOG["vgg16"], "imagenet")
    assert_golden("vgg16", "imagenet", variables)
    assert origin.sha256 == CATALOG["vgg16"].sha256


@pytest.mark.slow
@pytest.mark.parametrize("name", json.loads(PINNED.read_text()))
def test_what_stored_runs_depend_on_has_not_moved(name):
    pinned, ours = json.loads(PINNED.read_text())[name], measure(name)
    assert ours["names_and_shapes"] == pinned["names_and_shapes"]
    assert_close(np.array(ours["logits"]), np.array(pinned["logits"]), 1e-3)
    assert ARCHITECTURES[name].normalisation == (tuple(pinned["mean"]), tuple(pinned["std"]))


@pytest.mark.parametrize("head", HEADS)
def test_any_backbone_takes_any_head(head):
    assert variable_shapes(create_model("squeezenet", 5, head=head))["params/head/logits/bias"] == (
        5,
    )


@pytest.mark.parametrize(
    ("name", "statistics", "frequency", "cosine"),
    [("statistics", 11, 1, 0.5), ("waves", 10, 1.3, 1)],
)
def test_stored_linear_heads_keep_their_meaning(name, statistics, frequency, cosine):
    features, head = normal(2, 6, 6, 5), HEADS[name](3)
    regions = features.reshape(2, 3, 2, 3, 2, 5).mean((2, 4)).reshape(2, 9, 5)
    overall = np.stack([features.mean((1, 2)), features.std((1, 2))], 1)
    x = np.concatenate([regions, overall], 1)[:, :statistics]
    x = x / np.sqrt(np.abs(x) + 1e-3)
    z = frequency * (x - 0.2) / 0.7
    waves = np.stack([np.sin(z), cosine * (np.cos(z) - np.exp(-(frequency**2) / 2))], -1)
    waves[:, :9] /= 3
    kernel = normal(waves[0].size, 3)
    variables = {
        "params": {"logits": {"kernel": kernel, "bias": np.zeros(3)}},
        "scaling": {"centre": np.full_like(x[:1], 0.2), "spread": np.full_like(x[:1], 0.7)},
    }
    assert_close(head.apply(variables, features, method="summarise"), x)
    assert_close(head.apply(variables, x, train=False), waves.reshape(2, -1) @ kernel / 5**0.5)


def test_renets_start_from_vgg16_in_the_same_block_and_position(tmp_path):
    tensors = seeded("vgg16")
    save_file(tensors, tmp_path / "vgg16.safetensors")
    variables = load_pretrained(create_model("renet1", 2), "renet1", str(tmp_path)).variables
    assert len(variables) == 16
    np.testing.assert_array_equal(
        variables["params/backbone/features.17/kernel"],
        tensors["features.17.weight"].transpose(2, 3, 1, 0),
    )


def test_each_trunk_of_a_pyramid_gets_its_own_weights(tmp_path):
    model, tensors = create_model("pyramid_duo", 2), {}
    for name in ("resnet18", "convnext_tiny"):
        tensors[name] = seeded(name)
        save_file(tensors[name], tmp_path / f"{name}.safetensors")
    variables = load_pretrained(model, "pyramid_duo", str(tmp_path)).variables
    assert set(variables) == {key for key in variable_shapes(model) if "/backbone/" in key}
    np.testing.assert_array_equal(
        variables["params/backbone/convnext_tiny/stages.1.blocks.2.gamma"],
        tensors["convnext_tiny"]["stages.1.blocks.2.gamma"],
    )
    with pytest.raises(UserError, match="several trunks"):
        load_pretrained(model, "pyramid_duo", str(tmp_path / "resnet18.safetensors"))


def test_porting_fails_on_any_mismatch():
    tensors = {**seeded("squeezenet"), "extra.weight": np.zeros(1), "features.0.bias": np.zeros(3)}
    del tensors["features.3.squeeze.weight"]
    with pytest.raises(
        UserError,
        match=r"(?s)squeeze.weight is missing.*extra.weight is unexpected.*has shape \(3,\)",
    ):
        port(tensors, ARCHITECTURES["squeezenet"].backbone(), "file")


def test_missing_or_altered_weights_are_errors(tmp_path, monkeypatch):
    monkeypatch.setattr(fetching, "WEIGHTS_FOLDER", tmp_path)
    with pytest.raises(UserError, match=r"weights/googlenet\.safetensors"):
        fetching.load_weights(CATALOG["googlenet"], "imagenet")
    (tmp_path / "altered").write_text("x")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: tmp_path / "altered")
    with pytest.raises(UserError, match="SHA-256"):
        fetching.download(CATALOG["resnet18"])


def test_weights_without_a_pin_record_the_commit_and_the_hash_that_came(tmp_path, monkeypatch):
    weights = CATALOG["mobilenet"]
    shapes = torch_shapes(variable_shapes(weights.backbone()), weights.naming)
    file = tmp_path / "0123abc" / "model.safetensors"
    file.parent.mkdir()
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: file)
    for value in (1, 2):  # the second stands for a later upload
        write_tensors({name: np.full(shape, value, "f4") for name, shape in shapes.items()}, file)
        variables, origin = fetching.load_weights(weights, "imagenet")
        assert (origin.origin, origin.sha256) == (f"{weights.origin}@0123abc", file_hash(file))
        assert all((leaf == value).all() for leaf in variables.values())


def test_built_in_names_cannot_be_replaced():
    with pytest.raises(UserError, match="built-in"):
        register_backbone("vgg16", object)
