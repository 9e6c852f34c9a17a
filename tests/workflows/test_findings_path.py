"""`best` on several findings, with a small DINOv2 that has seeded weights."""

import numpy as np
import pytest
from PIL import Image

import cxr_jax
from cxr_jax.data.sources.phantom import make_phantom
from cxr_jax.files import read_csv, write_csv
from tests.helpers import (
    assert_close,
    assert_identical_runs,
    final_trees,
    finish_all,
    launch_hosts,
    probabilities,
)
from tests.models.dinov2_golden import PROCESSOR, write_folder

FINDINGS = ("Effusion", "Hernia", "Mass")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("findings")
    (folder / "weights").mkdir()
    size = {"crop_size": {"height": 48, "width": 48}}
    write_folder(folder / "weights", processor={**PROCESSOR, **size})
    cells, columns = [], []
    for number in range(60):
        image = make_phantom(("clear", "focal")[number % 2], 0, number).image
        Image.fromarray(image).save(folder / f"{number}.png")
        present = [number % 3 == 0, number == 7, number % 2 == 1]
        listed = "|".join(np.array(FINDINGS)[present]) or "No Finding"
        cells.append([f"{number}.png", f"p{number}", listed])
        columns.append([f"{number}.png", f"p{number}", *("1.0" if one else "" for one in present)])
    write_csv(folder / "cells.csv", ["path", "patient", "label"], cells)
    write_csv(folder / "columns.csv", ["path", "patient", *FINDINGS], columns)
    return folder


def config_for(study, table):
    settings = {"data.source": study / f"{table}.csv", "model.weights": study / "weights"}
    return cxr_jax.load_config("best", {**settings, "train.epochs": 2})


def train(study, table):
    return cxr_jax.train(config_for(study, table), study / table)


@pytest.fixture(scope="module")
def result(study):
    return train(study, "cells")


def test_findings_see_the_chest_and_a_rare_one_stops_nothing(result):
    predictor = cxr_jax.restore(result.workdir)
    assert predictor.spec.preprocessing.focus == "chest"
    assert result.metrics["too_few_cases"] == ["Hernia"]
    saved = read_csv(result.workdir / "predictions.csv")
    risks = predictor.predict([row["path"] for row in saved])
    np.testing.assert_allclose(risks, probabilities(saved), atol=1e-3)
    cutoffs = predictor.calibration.decision.cutoffs
    for row in saved:
        called = [name for name in FINDINGS if float(row[f"p_{name}"]) >= cutoffs[name]]
        assert row["prediction"] == ("|".join(called) or "No Finding")


def test_a_column_for_each_finding_gives_the_same_run(study, result):
    assert_identical_runs(train(study, "columns").workdir, result.workdir)


def test_a_set_too_small_for_the_probes_still_gets_its_page(study):
    rows = read_csv(study / "cells.csv")[:14]
    write_csv(study / "few.csv", list(rows[0]), (row.values() for row in rows))
    result = train(study, "few")
    assert result.metrics["probes"]["border"]["balanced_accuracy"] is None
    assert "too few patients" in (result.workdir / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_two_hosts_give_the_model_that_one_gives(study, result):
    config = config_for(study, "cells")
    finish_all(launch_hosts([config, config], study / "hosts"))
    assert_close(final_trees(study / "hosts"), final_trees(result.workdir), 2e-3)
