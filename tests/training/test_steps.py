import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cxr_jax
from cxr_jax.config import bundled_configs, flatten
from cxr_jax.models.network import Normalisation
from cxr_jax.runs.folder import RunFolder
from cxr_jax.training.batching import Layout, epoch_batches
from cxr_jax.training.loop import class_weights
from cxr_jax.training.optimisers import make_optimiser, make_schedule
from cxr_jax.training.step import Batch, Steps, replicate, to_host
from scripts.benchmarks.ours import drawn_variables
from tests.helpers import (
    assert_close,
    final_trees,
    finish,
    free_port,
    launch_training,
    tiny_config,
    wait_until,
)


def sgd_config(source, **overrides):
    """Adam would blow rounding errors up to whole steps."""
    return tiny_config(
        source, **{"train.optimizer": "sgd", "train.batch_size": 7, "train.epochs": 2, **overrides}
    )


@pytest.fixture(scope="module")
def one_device(packed, tmp_path_factory):
    return final_trees(
        cxr_jax.train(sgd_config(packed), tmp_path_factory.mktemp("one") / "run").workdir
    )["last"]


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


def test_two_hosts_match_one_and_resume_after_one_is_killed(packed, one_device, tmp_path):
    workdir = tmp_path / "run"

    def start(prelude=""):
        options = [f"--coordinator=127.0.0.1:{free_port()}", "--num-processes=2"]
        config = sgd_config(packed, train__checkpoint_seconds=0)
        return [
            launch_training(config, workdir, *options, f"--process-id={n}", prelude=prelude)
            for n in (0, 1)
        ]

    stall = """
import time, cxr_jax.training.loop as loop
loop.Trainer._end_epoch = lambda *_: time.sleep(400)
"""
    first, second = start(stall)
    try:
        wait_until((workdir / "checkpoints" / "3").exists, first)
    finally:
        for process in (second, first):
            process.kill()
            process.communicate()
    first, second = start()
    try:
        assert "Resuming" in finish(first)[1]
        finish(second)
    finally:
        second.kill()
    assert_close(final_trees(workdir)["last"], one_device)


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
    labels = np.array([0] * 30 + [1] * 10)
    np.testing.assert_allclose(class_weights(cxr_jax.load_config("demo"), labels), [2 / 3, 2])
    assert (class_weights(cxr_jax.load_config("attn_vgg16_d1"), labels) == 1).all()


def one_step(config, size, dtype="float32"):
    model = cxr_jax.create_model(
        config.model.name, 2, head=config.model.head, freeze_backbone=config.model.freeze_backbone
    )
    optimiser = make_optimiser(config.train, make_schedule(config.train, 9), model.freeze_backbone)
    steps = Steps(model, optimiser, Normalisation(), config.augment, dtype)
    before = drawn_variables(model, size)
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
    assert one_step(config, 75) == {"backbone": not frozen, "head": True}
