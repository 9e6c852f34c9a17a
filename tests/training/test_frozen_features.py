import jax
import numpy as np
import pytest
from PIL import Image

import cxr_jax
from cxr_jax.data.loading import open_source
from cxr_jax.files import read_csv
from cxr_jax.models.pretrained.initial import initial_variables
from cxr_jax.preprocess.preprocessing import Normalisation, Preprocessing
from cxr_jax.runs.folder import RunFolder
from cxr_jax.training.features import FeatureExtractor
from cxr_jax.workflows.saved import saved_predictions
from tests.helpers import (
    assert_close,
    assert_identical_runs,
    ctrl_c,
    final_trees,
    finish_all,
    frozen_config,
    launch_hosts,
    when_logged,
)


def features_of(extractor, data):
    return np.array(list(extractor.table(data)))


@pytest.fixture(scope="module")
def frozen_run(manifest, tmp_path_factory):
    return cxr_jax.train(frozen_config(manifest), tmp_path_factory.mktemp("frozen") / "run").workdir


def test_it_is_an_ordinary_run(frozen_run, tmp_path):
    saved = saved_predictions(RunFolder(frozen_run))
    paths = [e.path for e in saved.examples]
    for folder in (frozen_run, cxr_jax.export(frozen_run, tmp_path / "export")):
        classifier = cxr_jax.restore(folder)
        np.testing.assert_allclose(classifier.predict(paths), saved.probabilities, atol=1e-4)
    assert not any(explanation.empty for explanation in classifier.explain(paths))
    assert len(read_csv(frozen_run / "history.csv")) == 4
    assert "validation parts together" in (frozen_run / "report.html").read_text()


def test_features_computed_once_train_the_same_head(manifest, frozen_run, tmp_path):
    # Any augmentation sends every batch through the backbone.
    cxr_jax.train(frozen_config(manifest, **{"augment.intensity": 1e-9}), tmp_path / "run")
    assert_close(final_trees(tmp_path / "run")["last"], final_trees(frozen_run)["last"], 2e-3)


def test_scaling_sees_training_and_after_the_refit_validation_but_never_test(manifest, frozen_run):
    trees, run = final_trees(frozen_run), RunFolder(frozen_run)
    predictor = cxr_jax.restore(frozen_run)
    extractor = FeatureExtractor(predictor.model, Preprocessing(24), predictor.variables)
    rows = features_of(extractor, open_source(str(manifest), Preprocessing(24)))
    parts = np.array([image.part for image in run.split().images])
    for name, seen in (("last", parts == "train"), ("best", parts != "test")):
        assert_close(trees[name]["variables"]["scaling"]["head"]["centre"][0], rows[seen].mean(0))


@pytest.mark.parametrize("epoch", [2, 4])
def test_a_broken_run_ends_with_the_same_refit(manifest, frozen_run, tmp_path, epoch):
    with when_logged(f"Epoch {epoch}/", ctrl_c), pytest.raises(KeyboardInterrupt):
        cxr_jax.train(frozen_config(manifest), tmp_path / "run")
    cxr_jax.train(frozen_config(manifest), tmp_path / "run")
    assert_identical_runs(tmp_path / "run", frozen_run)


def test_two_hosts_with_two_devices_each_refit_the_same_head(packed, tmp_path):
    config = frozen_config(packed, **{"train.batch_size": 7})
    environment = {"JAX_NUM_CPU_DEVICES": "2", "CXR_JAX_CACHE": str(tmp_path / "cache")}
    messages = finish_all(launch_hosts([config, config], tmp_path / "run", **environment))
    assert "4 × cpu" in messages[0]
    half = len(open_source(str(packed), Preprocessing(24))) // 2
    assert f"features of {half} images" in messages[0]
    cxr_jax.train(config, tmp_path / "alone")
    assert_close(final_trees(tmp_path / "run"), final_trees(tmp_path / "alone"), 2e-3)


def tiny_extractor(change=lambda leaf: leaf, normalisation=None):
    model = cxr_jax.create_model("tiny", 3, head="statistics")
    variables = jax.tree.map(change, initial_variables(model, 24, 0, {}))
    return FeatureExtractor(model, Preprocessing(24, normalisation or Normalisation()), variables)


def test_cached_features_follow_the_weights_the_program_and_the_pictures(packed):
    data = open_source(str(packed), Preprocessing(24))
    usual = features_of(tiny_extractor(), data)
    assert not np.allclose(features_of(tiny_extractor(change=lambda leaf: leaf + 1), data), usual)
    assert not np.allclose(
        features_of(tiny_extractor(normalisation=Normalisation((0, 0, 0))), data), usual
    )
    np.testing.assert_array_equal(features_of(tiny_extractor(), data.select([7, 3])), usual[[7, 3]])


def test_damaged_and_missing_cache_entries_are_made_again(manifest, own_cache):
    def everything():
        data = open_source(str(manifest), Preprocessing(24))
        return (
            data.pictures,
            data.thumbnails,
            list(data.views()),
            features_of(tiny_extractor(), data),
        )

    before = everything()
    for number, path in enumerate(sorted(own_cache.glob("entries/*/*/*"))):
        if number % 3 == 0:
            path.unlink()
        elif number % 3 == 1:
            path.write_bytes(path.read_bytes()[:10].ljust(path.stat().st_size, b"\0"))
    np.testing.assert_equal(everything(), before)


def test_one_more_image_costs_one_decoding_and_one_pass(tmp_path, own_cache, monkeypatch):
    def add(number):
        pixels = np.random.default_rng(number).integers(0, 256, (30, 30), np.uint8)
        (tmp_path / "data" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / "data" / "ab"[number % 2] / f"{number}.png")

    def features():
        return features_of(tiny_extractor(), open_source(str(tmp_path / "data"), Preprocessing(24)))

    for number in range(1000):
        add(number)
    features()
    add(1000)
    opened, passes, open_image = set(), [], Image.open
    monkeypatch.setattr(Image, "open", lambda f, **k: opened.add(f.name) or open_image(f, **k))
    with when_logged("Computing the backbone's features of 1 images", lambda: passes.append(1)):
        assert len(features()) == 1001
    assert (opened, passes) == ({str(tmp_path / "data" / "a" / "1000.png")}, [1])


@pytest.mark.slow
def test_quick_learns_real_radiographs(real_data, tmp_path):
    overrides = {"data.source": real_data / "rsna.csv", "data.relabel": "Other="}
    config = cxr_jax.load_config("quick", overrides)
    assert cxr_jax.train(config, tmp_path / "run").metrics["auc"] > 0.9
