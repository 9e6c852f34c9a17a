import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cxr_jax
from cxr_jax.config import bundled_configs, flatten, make_settings
from cxr_jax.models.spec import ModelSpec
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.runs.folder import RunFolder
from cxr_jax.tasks.single_label import SingleLabel
from cxr_jax.training.adapters import with_adapters
from cxr_jax.training.batching import Layout, epoch_batches
from cxr_jax.training.optimisers import make_schedule
from cxr_jax.training.stages import recipe_for
from cxr_jax.training.step import Batch, replicate, to_host
from scripts.benchmarks.ours import drawn_variables, steps_for
from tests.helpers import (
    assert_close,
    final_trees,
    finish,
    launch_training,
    sgd_config,
    tiny_config,
)


@given(st.integers(1, 60), st.integers(1, 13), st.integers(1, 5), st.integers(1, 3))
def test_every_image_counts_once_on_any_devices(count, batch, devices, hosts):
    batches = epoch_batches(np.arange(count), batch, 0, 0)
    rows = np.array([Layout(devices, hosts, host).share(batches) for host in range(hosts)])
    assert sorted(rows[rows >= 0]) == list(range(count))


@pytest.mark.parametrize("devices", [2, 5])
def test_any_number_of_devices_takes_the_same_steps(packed, one_device, tmp_path, devices):
    _, messages = finish(
        launch_training(sgd_config(packed), tmp_path / "run", JAX_NUM_CPU_DEVICES=str(devices))
    )
    assert f"{devices} × cpu" in messages
    assert_close(final_trees(tmp_path / "run")["last"], one_device)
    assert cxr_jax.restore(tmp_path / "run").predict(np.eye(24)).shape == (1, 3)


def test_several_steps_in_a_dispatch_change_nothing(packed, one_device, tmp_path):
    cxr_jax.train(sgd_config(packed, train__steps_per_dispatch=4), tmp_path / "run")
    assert_close(final_trees(tmp_path / "run")["last"], one_device)


def test_bfloat16_keeps_float32_weights_and_stays_close(packed, one_device, tmp_path):
    cxr_jax.train(sgd_config(packed, train__precision="bfloat16"), tmp_path / "run")
    variables = final_trees(tmp_path / "run")["last"]["variables"]
    assert {leaf.dtype for leaf in jax.tree.leaves(variables)} == {np.dtype("float32")}
    ours, exact = (
        v["params"]["backbone"]["Conv_0"]["kernel"] for v in (variables, one_device["variables"])
    )
    assert 0 < np.abs(ours - exact).max() < 0.02


def test_label_smoothing_keeps_the_loss_above_its_targets_entropy(packed, tmp_path):
    def last_loss(smoothing):
        config = tiny_config(packed, train__label_smoothing=smoothing, train__epochs=8)
        run = RunFolder(cxr_jax.train(config, tmp_path / str(smoothing)).workdir)
        assert ("label smoothing" in (run.path / "report.html").read_text()) == bool(smoothing)
        return run.history()[-1]["train_loss"]

    targets = np.array([0.4, 0.3, 0.3])
    assert last_loss(0) < -(targets * np.log(targets)).sum() < last_loss(0.9)


def test_paper_1_schedule():
    schedule = make_schedule(cxr_jax.load_config("attn_vgg16_d1").train, 10)
    np.testing.assert_allclose(
        [schedule(step) for step in (0, 29, 30, 69, 70)], [1e-4, 1e-4, 4e-5, 4e-5, 1.6e-5]
    )


def test_imbalanced_classes_are_weighted_except_in_a_papers_protocol():
    def weights(name):
        settings = make_settings(cxr_jax.load_config(name))
        stage = recipe_for(settings, SingleLabel(("a", "b")), frozen=False).main
        return stage.class_weights(np.eye(2, dtype=bool)[[0] * 30 + [1] * 10])

    np.testing.assert_allclose(weights("demo"), [2 / 3, 2])
    assert (weights("attn_vgg16_d1") == 1).all()


def one_step(config, size, dtype="float32"):
    # With augmentation, a frozen backbone is part of the step too.
    settings = make_settings(config, {"train.precision": dtype, "augment.flip_horizontal": True})
    steps = steps_for(
        settings, ModelSpec.of(settings, SingleLabel(("a", "b")), Preprocessing(size))
    )
    model = steps.model
    before = drawn_variables(model, size)
    if settings.model.adapter_rank:
        before = with_adapters(before, settings.model.adapter_rank, 0)
    images = np.random.default_rng(0).integers(0, 256, (1, 1, 2, size, size), np.uint8)
    rows = np.array([[[0, 1]]], np.int32)
    state = steps.train(
        replicate(steps.initial_state(before)),
        Batch(images, rows, np.ones((1, 1, 2), np.float32), rows),
        1,
        0,
    )
    after = to_host(state.variables["params"])
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(after))
    return {
        part: any(
            jax.tree.leaves(
                jax.tree.map(lambda a, b: (a != b).any(), after[part], before["params"][part])
            )
        )
        for part in after
    }


@pytest.mark.slow
def test_adapters_learn_in_bfloat16():
    learnt = one_step(cxr_jax.load_config("finetune"), 28, "bfloat16")
    assert learnt == {"backbone": False, "adapters": True, "head": True}


def test_a_frozen_backbone_does_not_move_even_under_weight_decay():
    config = tiny_config("", model__freeze_backbone=True, train__weight_decay=0.1)
    assert one_step(config, 24) == {"backbone": False, "head": True}


def test_a_built_in_model_trains_in_bfloat16():
    assert one_step(cxr_jax.load_config("renet1"), 36, "bfloat16") == {
        "backbone": True,
        "head": True,
    }


def distinct_steps():
    """One config for each distinct step. The others differ from one of these only in their data."""
    steps = {}
    for name in bundled_configs():
        settings = flatten(cxr_jax.load_config(name))
        steps.setdefault(
            repr([v for k, v in settings.items() if k != "name" and not k.endswith("source")]), name
        )
    return list(steps.values())


@pytest.fixture
def hasty_compiler():
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
    jax.clear_caches()


@pytest.mark.slow
@pytest.mark.parametrize("name", distinct_steps())
def test_every_config_trains_a_step(name, hasty_compiler):
    config = cxr_jax.load_config(name)
    frozen = config.model.freeze_backbone or config.model.name == "ncovnet"
    learns = {"backbone": not frozen, "head": True}
    if config.model.adapter_rank:
        learns |= {"backbone": False, "adapters": True}
    assert one_step(config, 84 if "dinov2" in config.model.name else 75) == learns
