import numpy as np
import pytest

import cxr_jax
from cxr_jax import UserError
from cxr_jax.data.sources.phantom import write_phantoms
from cxr_jax.files import read_csv, read_json, write_csv
from cxr_jax.workflows.crossvalidate import crossvalidate
from tests.helpers import ctrl_c, frozen_config, probabilities, snapshot, tiny_config, when_logged


def write_table(path, rows):
    write_csv(path, list(rows[0]), (list(row.values()) for row in rows))
    return path


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    """Two classes at two sites."""
    manifest = write_phantoms(tmp_path_factory.mktemp("sites"), 120, shape=(48, 48))
    rows = [row for row in read_csv(manifest) if row["label"] in ("clear", "focal")]
    patients = sorted({row["patient"] for row in rows})
    rows = [
        {
            **{name: row[name] for name in ("path", "label", "patient")},
            "hospital": ("North", "South")[patients.index(row["patient"]) % 2],
        }
        for row in rows
    ]
    return write_table(manifest.with_name("sites.csv"), rows)


def config_for(source):
    return frozen_config(source, **{"report.decision": "balanced", "split.folds": 3})


@pytest.fixture(scope="module")
def pooled(sites):
    return crossvalidate(config_for(sites), sites.with_name("folds"))


def test_every_image_is_scored_once_and_patients_stay_in_one_fold(pooled, sites):
    rows = read_csv(pooled.workdir / "predictions.csv")
    assert len(rows) == pooled.metrics["n"] == len(read_csv(sites))
    assert len({(row["patient"], row["fold"]) for row in rows}) == len({r["patient"] for r in rows})
    folds = {fold["name"]: fold for fold in pooled.metrics["folds"]}
    assert sorted(folds) == ["1", "2", "3"]
    for row in rows:
        called = float(row["p_focal"]) >= folds[row["fold"]]["threshold"]
        assert called == (row["prediction"] == "focal")


def test_the_final_model_learnt_every_image_and_stands_for_the_folder(pooled, sites):
    final = pooled.workdir / "final"
    assert {row["part"] for row in read_csv(final / "split.csv")} == {"train", "validation"}
    held_out = read_csv(final / "held_out_predictions.csv")
    assert len(held_out) == len(read_csv(sites))
    threshold = cxr_jax.restore(pooled.workdir).calibration.decision.cutoffs["focal"]
    assert threshold == pytest.approx(probabilities(held_out)[:, 1].mean())


def test_a_finished_one_is_left_alone_and_another_is_refused(pooled, sites):
    before = snapshot(pooled.workdir)
    assert crossvalidate(config_for(sites), pooled.workdir).metrics == pooled.metrics
    with pytest.raises(UserError, match="holds a cross-validation by patient"):
        crossvalidate(config_for(sites), pooled.workdir, by="hospital")
    with pytest.raises(UserError, match="not by a cross-validation"):
        crossvalidate(config_for(sites), sites.parent)
    assert snapshot(pooled.workdir) == before


def test_a_sites_labels_reach_neither_its_model_nor_its_threshold(sites, tmp_path):
    def north(source, name):
        result = crossvalidate(config_for(source), tmp_path / name, by="hospital")
        rows = read_csv(result.workdir / "predictions.csv")
        assert all(row["fold"] == row["hospital"] for row in rows)
        own = [row for row in rows if row["fold"] == "North"]
        return probabilities(own), result.metrics["folds"][0]["threshold"]

    swap = {"clear": "focal", "focal": "clear"}
    rows = [
        {**row, "label": swap[row["label"]]} if row["hospital"] == "North" else row
        for row in read_csv(sites)
    ]
    risks, threshold = north(sites, "true")
    other_risks, other_threshold = north(write_table(sites.with_name("swap.csv"), rows), "swapped")
    np.testing.assert_allclose(other_risks, risks, atol=1e-5)
    assert other_threshold == pytest.approx(threshold)


@pytest.mark.parametrize(
    ("column", "message"), [("hospitl", "no column 'hospitl'.*hospital"), ("kind", "Every class")]
)
def test_columns_that_make_no_folds_are_refused(sites, tmp_path, column, message):
    rows = [{**row, "kind": row["label"]} for row in read_csv(sites)]
    source = write_table(sites.with_name("kinds.csv"), rows)
    with pytest.raises(UserError, match=message):
        crossvalidate(config_for(source), tmp_path / "folds", by=column)
    assert not snapshot(tmp_path)


@pytest.mark.slow
def test_a_whole_network_gets_a_run_for_each_fold_and_resumes(sites, tmp_path):
    config = tiny_config(sites, train__epochs=1)
    with when_logged("Fold South", ctrl_c), pytest.raises(KeyboardInterrupt):
        crossvalidate(config, tmp_path / "folds", by="hospital")
    north = snapshot(tmp_path / "folds" / "folds" / "1")
    result = crossvalidate(config, tmp_path / "folds", by="hospital")
    assert snapshot(tmp_path / "folds" / "folds" / "1") == north
    for number, fold in enumerate(result.metrics["folds"], start=1):
        own = read_json(tmp_path / "folds" / "folds" / str(number) / "metrics.json")
        assert (own["n"], own["auc"]) == (fold["n"], fold["auc"])
