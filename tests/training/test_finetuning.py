import dataclasses

import jax
import numpy as np
import pytest

import cxr_jax
from cxr_jax import UserError
from cxr_jax.data.sources.phantom import write_phantoms
from cxr_jax.files import read_csv, read_json, write_csv
from cxr_jax.tasks.calibration import HeldOut
from cxr_jax.tasks.single_label import SingleLabel
from cxr_jax.training import fit
from cxr_jax.training.adapters import merged, running_adapters, with_adapters, without_adapters
from cxr_jax.training.scores import judge_finetuning
from tests.helpers import (
    assert_close,
    assert_identical_runs,
    ctrl_c,
    final_trees,
    finish_all,
    frozen_config,
    launch_hosts,
    normal,
    probabilities,
    when_logged,
)


def dense_config(source, **overrides):
    return frozen_config(source, **{"model.name": "tiny_dense", **overrides})


def tuning_config(source):
    tuning = {
        "model": {"freeze_backbone": False, "adapter_rank": 2},
        "augment.shift": 0.05,
        "train": {"epochs": 2, "optimizer": "adam", "learning_rate": 1e-2},
        "train.head_epochs": 4,
        "train.head_learning_rate": 2,
        "train.head_weight_decay": 1e-4,
    }
    return cxr_jax.make_config(dense_config(source), tuning)


def train_with_verdict(config, folder, *, kept):
    def verdict(*arguments):
        return dataclasses.replace(judge_finetuning(*arguments), kept=kept)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fit, "judge_finetuning", verdict)
        return cxr_jax.train(config, folder).workdir


@pytest.fixture(scope="module")
def tuned(manifest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned") / "run"
    return train_with_verdict(tuning_config(manifest), folder, kept=True)


def test_the_kept_backbone_differs_by_a_low_rank_alone(tuned):
    trees = final_trees(tuned)
    before, after = (trees[name]["variables"]["params"]["backbone"] for name in ("last", "best"))
    change = after["Dense_0"]["kernel"] - before["Dense_0"]["kernel"]
    assert np.linalg.matrix_rank(change, tol=1e-5) == 2
    jax.tree.map(np.testing.assert_array_equal, after["Tiny_0"], before["Tiny_0"])
    saved = read_csv(tuned / "predictions.csv")
    predicted = cxr_jax.restore(tuned).predict([row["path"] for row in saved])
    np.testing.assert_allclose(predicted, probabilities(saved), atol=1e-5)
    assert read_json(tuned / "metrics.json")["finetuning"]["kept"]


def test_adapters_run_beside_their_layers_as_they_do_when_added_in(tuned):
    variables = final_trees(tuned)["last"]["variables"]
    model, params, images = cxr_jax.restore(tuned).model, variables["params"], normal(2, 24, 24, 3)
    plain = {**variables, "params": without_adapters(params)}
    with running_adapters(params):
        beside = model.apply(plain, images, train=False)
    assert_close(beside, model.apply({**variables, "params": merged(params)}, images, train=False))
    assert not np.allclose(beside, model.apply(plain, images, train=False), atol=1e-3)
    with pytest.raises(UserError, match="dense layers"):
        with_adapters({"params": {"backbone": params["backbone"]["Tiny_0"]}}, 2, 0)


def test_it_resumes_exactly(manifest, tuned, tmp_path):
    with when_logged("Epoch 1/", ctrl_c), pytest.raises(KeyboardInterrupt):
        cxr_jax.train(tuning_config(manifest), tmp_path / "run")
    train_with_verdict(tuning_config(manifest), tmp_path / "run", kept=True)
    assert_identical_runs(tmp_path / "run", tuned)


def test_a_tuning_that_does_not_pay_leaves_the_frozen_recipes_model(manifest, tmp_path):
    run = train_with_verdict(tuning_config(manifest), tmp_path / "tuned", kept=False)
    frozen = cxr_jax.train(dense_config(manifest, **{"train.batch_size": 32}), tmp_path / "frozen")
    jax.tree.map(
        np.testing.assert_array_equal,
        final_trees(run)["best"]["variables"],
        final_trees(frozen.workdir)["best"]["variables"],
    )


@pytest.mark.parametrize(("signal", "kept"), [(0.5, False), (0.95, False), (2.5, True)])
def test_a_gain_must_exceed_its_standard_error(signal, kept):
    targets = np.arange(200) % 2
    noise = np.random.default_rng(1).standard_normal((2, 200))
    frozen = HeldOut(np.outer(targets + noise[0], [0, 1]), targets, np.arange(200), "")
    tuned = np.outer(signal * targets + 0.9 * noise[0] + 0.44 * noise[1], [0, 1])
    assert judge_finetuning(SingleLabel(("a", "b")), frozen, tuned, 1).kept == kept


def test_a_later_run_starts_from_the_backbone_and_never_tests_on_its_pictures(
    manifest, tuned, tmp_path
):
    others = write_phantoms(tmp_path / "others", 48, seed=5, shape=(48, 48))
    rows = [
        [table.parent / row["path"], row["label"], f"{table.parent.name}{row['patient']}"]
        for table in (manifest, others)
        for row in read_csv(table)
    ]
    write_csv(tmp_path / "both.csv", ["path", "label", "patient"], rows)
    export = cxr_jax.export(tuned, tmp_path / "export")
    config = dense_config(tmp_path / "both.csv", **{"model.weights": export})
    later = cxr_jax.train(config, tmp_path / "later").workdir

    backbones = (cxr_jax.restore(run).variables["params"]["backbone"] for run in (tuned, later))
    jax.tree.map(np.testing.assert_array_equal, *backbones)
    assert cxr_jax.restore(later).spec.weights[-1].origin == "an earlier cxr-jax model"
    known = {row["path"] for row in read_csv(tuned / "split.csv") if row["part"] != "test"}
    for table in ("predictions.csv", "held_out_predictions.csv"):
        assert not known & {row["path"] for row in read_csv(later / table)}
    with pytest.raises(UserError, match="do not fit squeezenet"):
        other_model = cxr_jax.make_config(config, {"model.name": "squeezenet"})
        cxr_jax.train(other_model, tmp_path / "other")


@pytest.mark.slow
def test_two_hosts_tune_and_judge_as_one_does(packed, tmp_path):
    config = cxr_jax.make_config(tuning_config(packed), {"train.optimizer": "sgd"})
    finish_all(launch_hosts([config, config], tmp_path / "hosts"))
    cxr_jax.train(config, tmp_path / "alone")
    assert_close(final_trees(tmp_path / "hosts"), final_trees(tmp_path / "alone"), 2e-3)
