import functools

import flax.linen as nn
import jax
import numpy as np
import pytest
from PIL import Image

import cxr_jax
from cxr_jax.audit.heat_maps import mask_scores
from cxr_jax.data.loading import open_source
from cxr_jax.data.sources.phantom import make_phantom
from cxr_jax.files import read_json
from cxr_jax.models.activations import heat_maps
from cxr_jax.models.chest_head import ChestHead
from cxr_jax.models.heads import HEADS, SCALING
from cxr_jax.models.network import Network
from cxr_jax.models.spec import ModelSpec
from cxr_jax.preprocess.preprocessing import Normalisation, Preprocessing
from cxr_jax.tasks.calibration import Calibration
from cxr_jax.tasks.decision import Decision
from cxr_jax.tasks.findings import Findings
from cxr_jax.tasks.single_label import SingleLabel
from cxr_jax.workflows.explain import save_explanations


class Brightness(nn.Module):
    """Class 0's logit is the mean of what is very bright; class 1's is its negative."""

    @nn.compact
    def __call__(self, x, *, train):
        features = cxr_jax.Activation("features")(
            nn.relu(nn.avg_pool(x[..., :1], (2, 2), (2, 2)) - 0.9)
        )
        return 1e5 * features.mean((1, 2)) * np.array([[1, -1]])


@pytest.fixture
def classifier():
    cxr_jax.register_model("brightness", lambda _: Brightness())
    preprocessing = Preprocessing(48, Normalisation((0, 0, 0), (1, 1, 1)))
    return cxr_jax.Predictor(
        ModelSpec("brightness", "default", SingleLabel(("a", "b")), preprocessing), {}
    )


def test_the_peak_is_on_the_evidence_in_a_non_square_image_even_when_certain(classifier):
    image = np.zeros((90, 200), np.uint8)
    image[10:20, 150:170] = 255
    (explanation,) = classifier.explain(image)
    assert explanation.probability > 1 - 1e-9
    heat = np.asarray(explanation)
    assert heat.shape == image.shape
    assert heat.max() == 1
    assert image.flat[heat.argmax()] == 255


def test_an_empty_map_says_so(classifier):
    (explanation,) = classifier.explain(255 - np.eye(30, dtype=np.uint8), "b")
    assert explanation.empty == ["gradcam"]
    assert (explanation.maps["gradcam"] == 0).all()


def test_the_map_is_of_the_class_that_the_stored_decision_names(classifier):
    image = np.eye(48, dtype=np.uint8)  # nothing is bright, so both risks are a half
    for threshold, predicted in ((0.4, "b"), (0.6, "a")):
        classifier.calibration = Calibration(decision=Decision(cutoffs={"b": threshold}))
        assert classifier.explain(image)[0].label == predicted


class Halves(nn.Module):
    """Two findings: something bright on the left, and on the right. The third is never there."""

    @nn.compact
    def __call__(self, x, *, train):
        bright = nn.relu(nn.avg_pool(x[..., :1], (4, 4), (4, 4)) - 0.5)
        is_left = np.arange(12)[:, None] < 6
        sides = np.concatenate([is_left, ~is_left, np.zeros_like(is_left)], -1)
        return 20 * cxr_jax.Activation("evidence")(bright * sides).max((1, 2)) - 2


def test_each_finding_has_its_own_map_and_picture(classifier, tmp_path):
    cxr_jax.register_model("halves", lambda _: Halves())
    task = Findings(("left", "right/../side", "third"))
    spec = ModelSpec("halves", "default", task, classifier.spec.preprocessing)
    predictor = cxr_jax.Predictor(spec, {})
    image = np.zeros((48, 48), np.uint8)
    image[8:16, 8:16], image[32:40, 32:40] = 200, 255

    (each,) = predictor.explain_all(image)
    assert [one.called for one in each.values()] == [True, True, False]
    assert [image.flat[np.argmax(one.maps["gradcam"])] for one in each.values()] == [200, 255, 0]
    assert predictor.explain(image)[0].label == "right/../side"

    Image.fromarray(image).save(tmp_path / "x.png")
    save = functools.partial(save_explanations, predictor, [str(tmp_path / "x.png")], tmp_path)
    assert [path.name for path in save()] == ["x.left.heatmap.png", "x.right_side.heatmap.png"]
    assert len(list(save(every=True))) == len(list(tmp_path.glob("*.heatmap.png"))) == 3


class FirstChannel(nn.Module):
    def __call__(self, x, *, train):
        return x[..., :1]


@pytest.mark.parametrize("head", ["statistics", "waves"])
@pytest.mark.parametrize("z", [0, 0.5, 2, 3])
def test_evidence_past_the_crest_of_a_wave_still_shows(head, z):
    model = Network(FirstChannel(), HEADS[head](2))
    images = np.ones((1, 6, 6, 3), np.float32)
    images[0, 1, 4] = 5
    variables = model.init(jax.random.key(0), images, train=False)
    summary = model.apply(variables, images, train=False, method="summarise")
    variables[SCALING]["head"]["centre"] = summary - z / model.head.frequency
    last = variables["params"]["head"]["logits"]
    last["kernel"] = np.zeros_like(last["kernel"])
    last["kernel"][::2, 0] = 1  # every sine speaks for class 0

    logits, maps = heat_maps(model, variables, images)
    np.testing.assert_allclose(logits, model.apply(variables, images, train=False), atol=1e-6)
    assert np.argwhere(maps["gradcam"][0, ..., 0] > 0).tolist() == [[1, 4]]


class Unchanged(nn.Module):
    def __call__(self, x, *, train):
        return x


def test_a_pooling_heads_map_shows_the_place_behind_a_deviation():
    """The gradient of a deviation averages to zero, so plain Grad-CAM would show nothing."""
    model = Network(Unchanged(), ChestHead(1))
    images = np.ones((1, 6, 6, 3), np.float32)
    images[0, 1, 4, 0] = -5
    variables = model.init(jax.random.key(0), images, train=False)
    summarise = functools.partial(model.apply, variables, train=False, method="summarise")
    change = summarise(images) - summarise(np.ones_like(images))
    variables["params"]["head"]["kernel"] = np.maximum(change, 0).reshape(-1, 1)

    _, maps = heat_maps(model, variables, images)
    assert np.unravel_index(maps["gradcam"].argmax(), (6, 6)) == (1, 4)


def test_mask_scores_beside_chance(classifier, tmp_path):
    image, mask = np.zeros((2, 48, 48), np.uint8)
    image[4:8, 4:8], mask[:24, :24] = 255, 1
    for name, pixels in (("x", image), ("near", mask), ("far", 1 - mask)):
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    (tmp_path / "m.csv").write_text("path,label,lung_mask,lesion_mask\nx.png,a,near.png,far.png\n")
    scores = mask_scores(classifier, open_source(str(tmp_path / "m.csv"), Preprocessing(48)))
    assert scores["lung_share"] == {
        "n": 1,
        "empty_maps": 0,
        "score": pytest.approx(1),
        "chance": 0.25,
    }
    assert scores["pointing_game"] == {"n": 1, "empty_maps": 0, "score": 0, "chance": 0.75}


def test_attention_models_give_three_maps_and_a_run_checks_them(run):
    (explanation,) = cxr_jax.restore(run).explain(make_phantom("focal", 9, 0).image)
    assert list(explanation.maps) == ["gradcam", "attention_gradcam", "attention"]
    checks = read_json(run / "metrics.json")["heat_maps"]
    assert checks["lung_share"]["n"] > checks["pointing_game"]["n"] > 0
    assert checks["randomisation"]["all"] < 0.9


@pytest.mark.slow
def test_the_demo_learns(tmp_path):
    assert cxr_jax.train("demo", tmp_path / "run").metrics["accuracy"] > 0.8


@pytest.mark.slow
def test_maps_find_planted_lesions_in_non_square_images(real_data, tmp_path):
    overrides = {"data.source": "phantom", "model.name": "pyramid_resnet", "data.image_size": 256}
    config = cxr_jax.load_config("texture", overrides)
    classifier = cxr_jax.restore(cxr_jax.train(config, tmp_path / "run").workdir)
    phantoms = [make_phantom("focal", 1, patient, shape=(100, 170)) for patient in range(40)]
    explanations = classifier.explain([p.image for p in phantoms], "focal")
    hits = [
        p.lesion.flat[e.maps["gradcam"].argmax()]
        for p, e in zip(phantoms, explanations, strict=True)
    ]
    assert np.mean(hits) > 20 * np.mean([p.lesion.mean() for p in phantoms])
