"""A run is evaluated at another site, calibrated there, and evaluated again."""

import shutil

import pytest

import cxr_jax
from cxr_jax.data.sources.phantom import write_phantoms
from cxr_jax.files import read_csv, read_json, write_csv
from cxr_jax.inference.ledger import evaluations_of, record_evaluation
from cxr_jax.inference.seen import seen_pictures
from cxr_jax.workflows.calibrate import calibrate


@pytest.fixture(scope="module")
def study(run, manifest, tmp_path_factory):
    """The other site's 48 images stand in a manifest with 6 that the run trained on."""
    folder = tmp_path_factory.mktemp("Secretsite")
    own_run = shutil.copytree(run, folder / "run", ignore=shutil.ignore_patterns("evaluations"))
    source = write_phantoms(folder / "site", 48, seed=5, shape=(48, 48))
    rows = [[row["path"], row["label"], f"Wardid{n}"] for n, row in enumerate(read_csv(source))]
    learnt = [row for row in read_csv(run / "split.csv") if row["part"] == "train"]
    rows += [[row["path"], row["label"], ""] for row in learnt[:6]]
    write_csv(source, ["path", "label", "patient"], rows)
    before = cxr_jax.evaluate(own_run, source, name="North <b>")
    result = calibrate(own_run, source, folder / "north", images=36)
    after = cxr_jax.evaluate(result.folder, source)
    return own_run, source, before, result, after


def test_a_later_evaluation_leaves_out_the_sample_and_the_training_images(study):
    run, _, before, result, after = study
    assert (before["n"], len(result.sample), after["n"]) == (48, 36, 12)
    assert (after["left_out"]["trained_on"], after["left_out"]["calibrated_on"]) == (6, 36)
    assert (before["patients_checked"], after["patients_checked"]) == (True, False)
    assert after["internal"]["auc"] == read_json(run / "metrics.json")["auc"]
    assert after["decision"]["cutoffs"] != before["decision"]["cutoffs"]
    assert len(seen_pictures(result.folder)) == len(seen_pictures(run)) + 36


def test_the_card_lists_every_evaluation_and_nothing_private(study):
    _, _, before, result, after = study
    card = (result.folder / "README.md").read_text("utf-8")
    first, second = card.split("\n### ")[1:]
    assert first.startswith("1. North &lt;b&gt;")
    assert "before the model was last trained or calibrated" in first
    assert f"{before['auc']:.3f}" in first
    assert f"{after['auc']:.3f}" in second
    for path in result.folder.rglob("*.*"):
        for secret in (b"Secretsite", b"Wardid", b"phantom_000"):
            assert secret not in path.read_bytes()


def test_a_calibration_replaces_no_other_export(cli, study, tmp_path):
    run, source, _, result, _ = study
    for out in (result.folder, cxr_jax.export(run, tmp_path / "plain"), run):
        status, _, err = cli("calibrate", run, "--data", source, "--images=40", "--out", out)
        assert (status, "Choose another" in err) == (1, True)


def test_an_edited_card_is_not_replaced(study, tmp_path):
    card = cxr_jax.export(study[0], tmp_path / "export") / "README.md"
    card.write_text("Mine.\n" + card.read_text("utf-8"), "utf-8")
    with pytest.raises(cxr_jax.UserError, match="has changed"):
        cxr_jax.export(study[0], card.parent)


def test_a_folder_that_cannot_be_written_still_keeps_its_ledger(study, tmp_path):
    (tmp_path / "evaluations").touch()  # which stops even a user who may write anywhere
    description, metrics = read_json(study[3].folder / "model.json"), study[4]
    description["evaluations"] = []
    for _ in range(2):
        record_evaluation(tmp_path, description, metrics, [], "again")
    assert [entry["name"] for entry in evaluations_of(tmp_path, description)] == ["again"]


def test_a_decision_that_cannot_apply_is_refused_with_its_reason(cli, run, manifest):
    assert "3 classes" in cli("predict", run, manifest, "--threshold=0.3")[2]
    assert "report.prevalence" in cli("evaluate", run, "--config.report.decision=0.3")[2]
