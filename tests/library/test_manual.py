"""Runs every example of docs/library.md as it is written."""

import functools
import re

import pytest

import cxr_jax
from tests.helpers import ROOT
from tests.models.dinov2_golden import write_folder

PAGE = ROOT / "docs" / "library.md"


@pytest.fixture
def small_dinov2(tmp_path_factory, monkeypatch):
    """Seeded weights of a few narrow blocks, in place of those that would be downloaded."""
    folder = tmp_path_factory.mktemp("weights")
    write_folder(folder)
    small = {"model.weights": folder, "data.image_size": 48, "train.epochs": 2}
    quick = cxr_jax.make_config(cxr_jax.recipes.quick(), small)
    monkeypatch.setattr(cxr_jax.recipes, "quick", lambda: quick)
    pretrained_model = functools.partial(cxr_jax.pretrained_model, weights=folder)
    monkeypatch.setitem(vars(cxr_jax), "pretrained_model", pretrained_model)


@pytest.mark.slow
def test_every_example_runs(small_dinov2, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = PAGE.read_text("utf-8")
    names = {"__name__": __name__}
    for example in re.finditer(r"(?ms)^```(\w*)\n(.*?)^```$", text):
        assert example[1] == "python"
        lines_before = "\n" * text.count("\n", 0, example.start(2))  # so that an error has its line
        exec(compile(lines_before + example[2], PAGE, "exec"), names)

    assert list(names["scored"]) == [*names["theirs"], "prediction", "p_clear", "p_focal"]
    assert names["folds"].predictions.index.equals(names["ours"].index)
    assert names["outside"].predictions.index.equals(names["theirs"].index)
    assert (tmp_path / "runs" / "small" / "report.html").is_file()
