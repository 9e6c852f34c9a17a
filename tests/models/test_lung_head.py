import jax
import numpy as np
import optax
import pytest

from cxr_jax.models.activations import apply_with_activations
from cxr_jax.models.backbones.dinov2 import DINOv2
from cxr_jax.models.backbones.lung_trunk import LungTrunk
from cxr_jax.models.heads import SCALING
from cxr_jax.models.lung_head import LungHead
from cxr_jax.models.network import Network
from tests.models.dinov2_golden import TINY

GRID = 4
HEAD = LungHead(3, levels=2, peak_share=1 / 16, patch_share=0.75, normal=0)
ANATOMY = 5 * np.random.default_rng(0).standard_normal((GRID, GRID, 8))


def trunk_maps(count, seed):
    """Maps whose first column is outside, with a lesion in one patch for classes 1 and 2."""
    random = np.random.default_rng(seed)
    tokens = ANATOMY + random.normal(0, 0.5, (count, *ANATOMY.shape))
    labels = np.arange(count) % 3
    rows, columns = random.integers((0, 1), GRID, (count, 2)).T
    for level in (0, 4):
        tokens[np.arange(count), rows, columns, level + labels] += 5 * (labels > 0)
    shares = np.ones((count, GRID, GRID, 1))
    shares[:, :, 0] = 0
    return np.concatenate([tokens, shares], -1, dtype=np.float32), labels, rows * GRID + columns


def summarise(maps):
    return np.asarray(HEAD.summarise(maps), np.float16)


@pytest.fixture(scope="module")
def trained():
    maps, labels, _ = trunk_maps(90, seed=1)
    summaries = summarise(maps)
    scaling = HEAD.scaling_from(HEAD.moments_of(summaries, np.arange(90)))

    def loss(params):
        variables = {"params": params, SCALING: scaling}
        logits = HEAD.apply(variables, summaries, train=True)
        return optax.softmax_cross_entropy(logits, np.eye(3)[labels, None]).mean()

    def step(params, _):
        return jax.tree.map(lambda p, g: p - 4 * g, params, jax.grad(loss)(params)), None

    params = HEAD.init(jax.random.key(0), summaries, train=False)["params"]
    params, _ = jax.lax.scan(step, params, length=100)
    return {"params": params, SCALING: scaling}


def test_the_patches_most_inside_are_stored_with_their_places():
    maps, _, _ = trunk_maps(1, seed=0)
    (summary,) = np.asarray(HEAD.summarise(maps))
    rows, columns = summary[:, -2:].astype(int).T
    assert summary.shape == (12, 11)
    assert columns.min() == 1
    np.testing.assert_array_equal(summary[:, :-2], maps[0, rows, columns])


def test_scaling_is_each_place_s_mean_in_the_given_rows():
    summaries = summarise(trunk_maps(1500, seed=0)[0])
    scaling = HEAD.scaling_from(HEAD.moments_of(summaries, np.arange(0, 1500, 3)))
    np.testing.assert_allclose(scaling["centre"][:, 1:], ANATOMY[:, 1:], atol=0.2)
    np.testing.assert_allclose(scaling["spread"], 0.5, atol=0.02)


def test_lesions_are_named_and_located(trained):
    maps, labels, places = trunk_maps(30, seed=2)
    logits, seen = apply_with_activations(HEAD, trained, summarise(maps))
    np.testing.assert_array_equal(logits.argmax(-1), labels)
    evidence = np.asarray(seen["evidence"])[np.arange(30), :, :, labels]
    peaks = evidence.reshape(30, -1).argmax(1)
    np.testing.assert_array_equal(peaks[labels > 0], places[labels > 0])
    assert not evidence[:, :, 0].any()


def test_neither_the_outside_nor_other_images_count(trained):
    maps, _, _ = trunk_maps(3, seed=2)
    maps[:, 0, 1, -1] = 0.3
    expected = HEAD.apply(trained, summarise(maps), train=False)
    maps[:, :, 0, :-1] = maps[:, 0, 1, :-1] = 100
    alone = HEAD.apply(trained, summarise(maps[:1]), train=False)
    np.testing.assert_allclose(alone, expected[:1], atol=1e-4)


def test_fewer_patches_than_a_peak_give_finite_logits(trained):
    maps, _, _ = trunk_maps(2, seed=2)
    maps[..., -1] = 0
    maps[0, 1, 1, -1] = 0.1
    head = HEAD.clone(peak_share=0.25)
    assert np.isfinite(head.apply(trained, summarise(maps), train=False)).all()


def test_the_trunk_is_dinov2_on_a_grey_background():
    trunk = LungTrunk(**TINY, levels=(0.5, 1), patch_share=1, mean=(0.5,) * 3, std=(0.25,) * 3)
    plane = np.random.default_rng(0).integers(1, 256, (1, 16, 16, 1)).repeat(3, -1)
    plane[:, :, :5] = 0
    images = (plane / 255 - 0.5) / 0.25
    filled = (np.where(plane, plane, 128) / 255 - 0.5) / 0.25
    network = Network(trunk, HEAD, freeze_backbone=True)
    variables = jax.jit(lambda: network.init(jax.random.key(0), images, train=False))()

    _, seen = jax.jit(lambda: apply_with_activations(network, variables, images))()
    backbone = {"params": variables["params"]["backbone"]}
    expected = jax.jit(lambda: DINOv2(**TINY).apply(backbone, filled, train=False))()
    np.testing.assert_allclose(seen["features"][..., 24:48], expected, atol=1e-4)
    np.testing.assert_allclose(seen["features"][0, 0, :, -1], [0, 0.75, 1, 1])
    assert seen["evidence"].shape == (1, GRID, GRID, 3)


def test_patches_outside_are_never_computed():
    trunk = LungTrunk(**TINY, patch_share=0.75, mean=(0,) * 3, std=(1,) * 3)
    images = np.random.default_rng(0).uniform(0.1, 1, (1, 16, 16, 3))
    images[:, :, :4] = 0
    features, _ = jax.jit(lambda: trunk.init_with_output(jax.random.key(0), images, train=False))()
    np.testing.assert_array_equal(np.any(features[0], -1), np.tile(np.arange(4) > 0, (4, 1)))
