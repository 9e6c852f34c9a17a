"""`best` from end to end, on a small DINOv2 with seeded weights in a `transformers` folder."""

import csv
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cxr_jax
from cxr_jax import UserError
from cxr_jax.data.sources.phantom import make_phantom
from cxr_jax.files import read_csv, read_json, write_csv
from cxr_jax.tasks.class_names import normal_class
from tests.helpers import assert_identical_runs, ctrl_c, probabilities, tiny_config, when_logged
from tests.models.dinov2_golden import PROCESSOR, write_folder

SPOILED = {3: np.invert, 5: np.rot90, 7: np.invert, 9: np.rot90, 11: np.invert, 13: np.rot90}


def write_set(folder, spoiled, labels=("clear", "focal"), seed=0, count=60):
    folder.mkdir()
    rows = []
    for number in range(count):
        image = make_phantom(("clear", "focal")[number % 2], seed, number).image
        Image.fromarray(spoiled.get(number, np.asarray)(image)).save(folder / f"{number}.png")
        rows.append([f"{number}.png", labels[number % 2], f"p{number}"])
    write_csv(folder / "set.csv", ["path", "label", "patient"], rows)
    return folder / "set.csv"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lungs")
    (folder / "weights").mkdir()
    write_folder(
        folder / "weights", processor={**PROCESSOR, "crop_size": {"height": 48, "width": 48}}
    )
    write_set(folder / "data", SPOILED)
    return folder


def config_for(study, source=None, **overrides):
    settings = {
        "data.source": source or study / "data" / "set.csv",
        "model.weights": study / "weights",
        "augment.opacities": "always",
        "train.epochs": 3,
        "train.learning_rate": 2,
    }
    return cxr_jax.load_config("best", {**settings, **overrides})


@pytest.fixture(scope="module")
def lung_run(study):
    return cxr_jax.train(config_for(study), study / "run").workdir


def test_own_weights_bring_their_size_and_normalisation(lung_run):
    preprocessing = cxr_jax.restore(lung_run).spec.preprocessing
    assert (preprocessing.size, preprocessing.focus) == (48, "lungs")
    assert preprocessing.normalisation == ((0.5307,) * 3, (0.2583,) * 3)


def test_training_prediction_and_exports_see_an_image_alike(lung_run, study, tmp_path):
    saved = read_csv(lung_run / "predictions.csv")
    for folder in (lung_run, cxr_jax.export(lung_run, tmp_path / "export")):
        predicted = cxr_jax.restore(folder).predict([row["path"] for row in saved])
        np.testing.assert_allclose(predicted, probabilities(saved), atol=1e-3)
    assert cxr_jax.evaluate(lung_run)["auc"] == read_json(lung_run / "metrics.json")["auc"]
    for page in (lung_run / "report.html", tmp_path / "export" / "README.md"):
        assert "cannot see the heart" in page.read_text("utf-8")


def test_refused_pictures_are_listed_counted_and_taken_for_missed(lung_run, study):
    left_out = read_csv(lung_run / "left_out.csv")
    assert [row["path"] for row in left_out] == [str(study / "data" / f"{n}.png") for n in SPOILED]
    assert ["negative" in row["detail"] for row in left_out] == [True, False] * 3
    metrics = read_json(lung_run / "metrics.json")
    assert metrics["refused"]["all_parts"]["focal"] == {"n": 30, "refused": 6, "rate": 0.2}
    focal = metrics["refused"]["per_class"]["focal"]
    assert focal["n"] == 9 > metrics["per_class"]["focal"]["n"]
    assert focal["sensitivity"] == metrics["confusion_matrix"][1][1] / 9


def test_a_refused_picture_gets_no_diagnosis_unless_asked(cli, lung_run, study):
    sound, negative = study / "data" / "0.png", study / "data" / "3.png"
    status, out, err = cli("predict", lung_run, sound, negative)
    assert (status, [row["path"] for row in csv.DictReader(io.StringIO(out))]) == (1, [str(sound)])
    assert f"{negative}: looks like a negative" in err
    assert len(cli("predict", lung_run, sound, negative, "--anyway")[1].splitlines()) == 3
    with pytest.raises(UserError, match="negative"):
        cxr_jax.restore(lung_run).explain(negative)


def test_an_outside_set_reports_its_refusals(lung_run, tmp_path):
    source = write_set(tmp_path / "other", {1: np.invert}, seed=3, count=10)
    metrics = cxr_jax.evaluate(lung_run, source)
    assert (metrics["n"], metrics["refused"]["per_class"]["focal"]["rate"]) == (9, 0.2)
    assert cxr_jax.evaluate(lung_run, source, anyway=True)["n"] == 10


def test_a_set_that_is_mostly_refused_stops_with_the_cause(study, tmp_path):
    source = write_set(tmp_path / "negatives", dict.fromkeys(range(12), np.invert), count=12)
    with pytest.raises(UserError, match=r"(?s)12: looks like a negative.*data\.focus=whole"):
        cxr_jax.train(config_for(study, source), tmp_path / "run")


@pytest.mark.parametrize(("focus", "refused"), [("chest", 6), ("whole", 0)])
def test_a_wider_focus_reads_every_patch_and_only_whole_refuses_nothing(
    study, tmp_path, focus, refused
):
    overrides = {"data.focus": focus, "augment.opacities": "auto", "train.epochs": 1}
    result = cxr_jax.train(config_for(study, **overrides), tmp_path / "run")
    assert len(read_csv(result.workdir / "split.csv")) == 60 - refused
    assert "cannot see the heart" not in (result.workdir / "report.html").read_text("utf-8")
    predictor = cxr_jax.restore(result.workdir)
    summary = predictor.model.apply(
        predictor.variables, np.ones((1, 48, 48, 3)), train=False, method="summarise"
    )
    assert summary.shape[1] == 12 * 12


def test_a_marker_in_the_corner_hardly_reaches_the_model(lung_run):
    image = make_phantom("clear", 4, 0, shape=(256, 256)).image
    marked = image.copy()
    marked[2:14, 2:14] = 255
    plain, with_marker = cxr_jax.restore(lung_run).predict([image, marked])
    np.testing.assert_allclose(with_marker, plain, atol=0.03)


def test_a_heat_map_lies_over_the_lungs_of_the_original_image(lung_run):
    phantom = make_phantom("focal", 4, 1, shape=(150, 130))
    image, lungs = (np.pad(array, ((0, 60), (90, 0))) for array in (phantom.image, phantom.lungs))
    (explanation,) = cxr_jax.restore(lung_run).explain(image, "focal")
    heat = explanation.maps["gradcam"]
    assert heat.shape == image.shape
    assert heat[lungs].sum() > 0.7 * heat.sum() > 0


def test_a_prepared_file_holds_the_recipes_crops_and_resumes_to_the_same_run(
    cli, lung_run, study, packed, tmp_path
):
    file = tmp_path / "set.cxr"
    source = study / "data" / "set.csv"
    assert cli("prepare", source, "--config", lung_run / "config.json", "--out", file)[0] == 0
    with when_logged("Epoch 1/", ctrl_c), pytest.raises(KeyboardInterrupt):
        cxr_jax.train(config_for(study, file), tmp_path / "run")
    cxr_jax.train(config_for(study, file), tmp_path / "run")
    assert_identical_runs(tmp_path / "run", lung_run)
    with pytest.raises(UserError, match="Prepare it again with --config"):
        cxr_jax.train(config_for(study, packed), tmp_path / "other")


def test_a_run_that_refuses_nothing_is_compared_on_the_images_in_common(lung_run, study, tmp_path):
    config = tiny_config(study / "data" / "set.csv", train__epochs=1, augment__copies=1)
    whole = cxr_jax.train(config, tmp_path / "whole")
    (comparison,) = cxr_jax.compare_runs(whole.workdir, [lung_run])
    assert comparison["n"] == read_json(lung_run / "metrics.json")["n"] < whole.metrics["n"]


def test_segment_writes_masks_that_no_source_takes_for_films(cli, study, tmp_path):
    film = shutil.copy(study / "data" / "0.png", tmp_path)
    status, out, err = cli("segment", film, study / "data" / "5.png", "--out", tmp_path)
    assert (status, out) == (1, f"{tmp_path / '0.lungs.png'}\n")
    assert "on its side" in err
    mask = cxr_jax.lung_mask(film)
    np.testing.assert_array_equal(np.asarray(Image.open(out.strip())) > 0, mask)
    assert mask[make_phantom("clear", 0, 0).lungs].mean() > 0.95
    assert cli("segment", tmp_path, "--out", tmp_path)[:2] == (0, out)


@pytest.mark.parametrize(
    ("classes", "normal"),
    [
        (["Normal", "TB"], "Normal"),
        (["0", "1"], "0"),
        (["0.0", "1.0"], "0.0"),
        (["0_covid", "1_healthy"], "1_healthy"),
        (["COVID", "NonCOVID"], "NonCOVID"),
        (["abnormal", "normal"], "normal"),
        (["normal", "not normal"], "normal"),
        (["Covid-19", "No_findings", "Pneumonia"], "No_findings"),
        (["bacterial", "viral"], None),
        (["healthy", "negative"], None),
    ],
)
def test_the_normal_class_is_known_only_where_the_names_leave_no_doubt(classes, normal):
    assert normal_class(classes) == normal
    assert normal_class(classes[:2], positive=classes[0]) == classes[1]


@pytest.mark.slow
def test_quick_finds_planted_lesions_in_non_square_images(real_data, tmp_path):
    config = cxr_jax.load_config(
        "quick", {"data.source": write_set(tmp_path / "data", {}, count=120)}
    )
    predictor = cxr_jax.restore(cxr_jax.train(config, tmp_path / "run").workdir)
    phantoms = [make_phantom("focal", 1, patient, shape=(120, 170)) for patient in range(40)]
    explanations = predictor.explain([phantom.image for phantom in phantoms], "focal")
    hits = [
        phantom.lesion.flat[explanation.maps["gradcam"].argmax()]
        for phantom, explanation in zip(phantoms, explanations, strict=True)
    ]
    assert np.mean(hits) >= 0.85


@pytest.mark.slow
def test_a_corner_marker_on_shuffled_labels_lifts_texture_but_not_best(real_data, tmp_path):
    films = [row["path"] for row in read_csv(real_data / "rsna.csv")][:200]
    for film, marked in zip(films, np.random.default_rng(0).permutation(200) % 2, strict=True):
        image = Image.open(real_data / film).convert("L")
        if marked:
            image.paste(0, (4, 4, 32, 32))
            image.paste(255, (10, 10, 26, 26))
        target = tmp_path / "data" / "ab"[marked] / f"{Path(film).stem}.png"
        target.parent.mkdir(parents=True, exist_ok=True)
        image.save(target)

    def auc_interval(name):
        config = cxr_jax.load_config(name, {"data.source": tmp_path / "data", "split.test": 0.5})
        metrics = cxr_jax.train(config, tmp_path / name).metrics
        print(name, metrics["auc"], metrics["intervals"]["auc"])
        return metrics["intervals"]["auc"]

    assert auc_interval("best")[0] < 0.5 < auc_interval("texture")[0]
