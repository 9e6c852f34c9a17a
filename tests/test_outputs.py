"""We replace only what we can tell that we wrote, as the same kind of output."""

import shutil

import numpy as np
import pytest
from PIL import Image

import cxr_jax
from cxr_jax import UserError
from cxr_jax.data.sources import list_source
from cxr_jax.files import read_json, write_json
from cxr_jax.outputs import ResultFolder
from tests.helpers import snapshot, tiny_config


def write(folder, subject="cohort", **files):
    with ResultFolder(folder, "evaluation", subject).writing() as scratch:
        for name, text in files.items():
            (scratch / name).write_text(text)


def visible(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def test_results_replace_their_own_earlier_version_and_nothing_else(tmp_path):
    write(tmp_path, page="1", stale="1")
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, page="2")
    assert visible(tmp_path) == {"page": "2", "notes": "mine"}
    with pytest.raises(UserError, match="did not write"):
        write(tmp_path, page="3", notes="3")
    with pytest.raises(UserError, match="something else"):
        write(tmp_path, "another cohort", page="3")
    with pytest.raises(TypeError):
        write(tmp_path, page="3", failing=None)
    assert visible(tmp_path) == {"page": "2", "notes": "mine"}
    (tmp_path / "page").write_text("annotated")
    with pytest.raises(UserError, match="has changed"):
        write(tmp_path, page="3")


def test_no_command_writes_into_a_folder_that_is_in_use(cli, manifest, own_run, tmp_path):
    own = tmp_path / "own"
    (own / "checkpoints").mkdir(parents=True)
    (own / "checkpoints" / "mine.pt").write_text("mine")
    shutil.copy(own_run / "predictions.csv", own)
    write_json(own / "config.json", tiny_config(manifest).to_dict())
    export = cxr_jax.export(own_run, tmp_path / "export")
    before = snapshot(tmp_path)
    refused = [
        ["train", "--config", own / "config.json", "--workdir", own],
        ["train", "--config", own / "config.json", "--workdir", export],
        ["evaluate", own_run, "--data", own / "predictions.csv", "--out", own],
        ["evaluate", own_run, "--data", manifest, "--out", own_run],
        ["evaluate", own_run, "--out", export],
        ["audit", manifest, "--out", own],
        ["export", own_run, "--out", own],
        ["prepare", manifest, "--out", own / "predictions.csv"],
    ]
    for command in refused:
        status, _, err = cli(*command)
        assert (status, "Choose" in err) == (1, True), command
    assert snapshot(tmp_path) == before


def test_an_export_keeps_its_empty_folder_and_replaces_only_its_own_version(run, packed, tmp_path):
    folder = tmp_path / "export"
    folder.mkdir(mode=0o750)
    before = folder.stat()
    cxr_jax.export(run, folder)
    cxr_jax.export(run, folder)
    assert (folder.stat().st_ino, folder.stat().st_mode) == (before.st_ino, before.st_mode)
    other = cxr_jax.train(tiny_config(packed, train__epochs=1, seed=1), tmp_path / "other")
    with pytest.raises(UserError, match="earlier export of this run"):
        cxr_jax.export(other.workdir, folder)
    assert read_json(folder / "model.json")["seed"] == 0


def test_a_heat_map_replaces_only_that_of_the_same_picture(cli, run, manifest, tmp_path):
    maps = tmp_path / "maps"
    for label in ("clear", "focal"):
        (tmp_path / label).mkdir()
        shutil.copy(min(manifest.parent.glob(f"images/{label}/*")), tmp_path / label / "000.png")
    written = [
        cli("explain", run, tmp_path / label / "000.png", "--out", maps, "--arrays")[1].strip()
        for label in ("clear", "focal", "clear")
    ]
    names = ["000.heatmap.png", "000-2.heatmap.png", "000.heatmap.png"]
    assert written == [str(maps / name) for name in names]
    assert Image.open(written[0]).tobytes() != Image.open(written[1]).tobytes()
    (explanation,) = cxr_jax.restore(run).explain(tmp_path / "focal" / "000.png")
    np.testing.assert_equal(dict(np.load(maps / "000-2.heatmap.npz")), explanation.maps)


def test_a_source_passes_over_everything_that_we_wrote_in_it(cli, run, own_manifest):
    root = own_manifest.parent / "images"
    before = list_source(str(root)).examples
    shutil.copytree(run, root / "runs" / "first")
    shutil.copytree(run / "figures", root / "figures")
    cxr_jax.audit_source(own_manifest, root / "audit")
    for out in ("maps", "clear"):
        assert cli("explain", run, before[0].path, "--out", root / out)[0] == 0
    assert list_source(str(root)).examples == before
