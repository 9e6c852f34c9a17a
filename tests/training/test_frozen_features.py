import dataclasses

import jax
import numpy as np
import pytest

import cxr_jax
from cxr_jax.data.loading import open_source
from cxr_jax.files import read_csv
from cxr_jax.models.network import Normalisation
from cxr_jax.pretrained.initial import initial_variables
from cxr_jax.runs.folder import RunFolder
from cxr_jax.training import loop, summaries
from tests.helpers import (
    assert_close,
    assert_identical_runs,
    final_trees,
    finish,
    free_port,
    launch_training,
)


def frozen_config(source, **overrides):
    settings = {
        "data": {"source": str(source), "image_size": 24},
        "model": {"name": "tiny", "head": "statistics", "weights": "none"},
        "train": {"epochs": 4, "batch_size": 8},
    }
    return cxr_jax.make_config(cxr_jax.load_config("quick"), settings, overrides)


@pytest.fixture(scope="module")
def frozen_run(manifest, tmp_path_factory):
    return cxr_jax.train(frozen_config(manifest), tmp_path_factory.mktemp("frozen") / "run").workdir


def test_it_is_an_ordinary_run(frozen_run, tmp_path):
    saved = RunFolder(frozen_run).predictions()
    paths = [e.path for e in saved.examples]
    for folder in (frozen_run, cxr_jax.export(frozen_run, tmp_path / "export")):
        classifier = cxr_jax.restore(folder)
        np.testing.assert_allclose(classifier.predict(paths), saved.probabilities, atol=1e-4)
    assert not any(explanation.empty for explanation in classifier.explain(paths))
    assert len(read_csv(frozen_run / "history.csv")) == 4
    assert "validation parts together" in (frozen_run / "report.html").read_text()


def test_features_computed_once_train_the_same_head(manifest, frozen_run, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "augments", lambda _: True)
    cxr_jax.train(frozen_config(manifest), tmp_path / "run")
    assert_close(final_trees(tmp_path / "run")["last"], final_trees(frozen_run)["last"], 2e-3)


def test_scaling_sees_training_and_after_the_refit_validation_but_never_test(manifest, frozen_run):
    trees, run = final_trees(frozen_run), RunFolder(frozen_run)
    data = open_source(str(manifest), 24, tfds=False)
    rows = summaries.Summaries(cxr_jax.restore(frozen_run).model, Normalisation(), data, 24).of(
        trees["last"]["variables"]
    )
    parts = np.array([e.part for e in run.examples()[0]])
    for name, seen in (("last", parts == "train"), ("best", parts != "test")):
        assert_close(trees[name]["variables"]["scaling"]["head"]["centre"][0], rows[seen].mean(0))


def test_a_broken_run_ends_with_the_same_refit(manifest, frozen_run, tmp_path, monkeypatch):
    end_epoch = loop.Trainer._end_epoch
    with monkeypatch.context() as patch:
        patch.setattr(
            loop.Trainer,
            "_end_epoch",
            lambda self, state, step, recorder: (
                end_epoch(self, state, step, recorder) if step <= self.steps_per_epoch else 1 / 0
            ),
        )
        with pytest.raises(ZeroDivisionError):
            cxr_jax.train(frozen_config(manifest), tmp_path / "run")
    cxr_jax.train(frozen_config(manifest), tmp_path / "run")
    assert_identical_runs(tmp_path / "run", frozen_run)


def test_two_hosts_with_two_devices_each_refit_the_same_head(packed, tmp_path):
    config = frozen_config(packed, **{"train.batch_size": 7})
    options = [f"--coordinator=127.0.0.1:{free_port()}", "--num-processes=2"]
    processes = [
        launch_training(
            config, tmp_path / "run", *options, f"--process-id={n}", JAX_NUM_CPU_DEVICES="2"
        )
        for n in (0, 1)
    ]
    try:
        assert "4 × cpu" in finish(processes[0])[1]
        finish(processes[1])
    finally:
        processes[1].kill()
    cxr_jax.train(config, tmp_path / "alone")
    assert_close(final_trees(tmp_path / "run"), final_trees(tmp_path / "alone"), 2e-3)


def test_cached_features_follow_the_weights_the_program_and_the_pictures(packed):
    data, model = open_source(str(packed), 24), cxr_jax.create_model("tiny", 3, head="statistics")
    variables, usual = initial_variables(model, 24, 0, {}), Normalisation()

    def file(variables=variables, normalisation=usual, data=data):
        return summaries.Summaries(model, normalisation, data, 24).of(variables).filename

    others = [
        file(variables=jax.tree.map(lambda leaf: leaf + 1, variables)),
        file(normalisation=Normalisation(mean=(0, 0, 0))),
        file(data=dataclasses.replace(data, facts=data.facts[::-1])),
    ]
    assert file() == file()
    assert len({file(), *others}) == 4


@pytest.mark.slow
def test_quick_learns_real_radiographs(real_data, tmp_path):
    assert cxr_jax.train("quick", tmp_path / "run").metrics["accuracy"] > 0.8
