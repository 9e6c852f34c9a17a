"""Runs the commands of the README and of the worked study as they are written, on phantoms."""

import re
import shlex
import subprocess
import sys

import pytest
from PIL import Image

import cxr_jax
from cxr_jax.data.sources.phantom import make_phantom
from cxr_jax.files import write_csv
from tests.data.writers import dicom, save
from tests.helpers import ROOT
from tests.models.dinov2_golden import write_folder

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def empty_folder_and_small_dinov2(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weights = tmp_path_factory.mktemp("weights")
    write_folder(weights)
    small = {"model.weights": weights, "data.image_size": 48, "train.epochs": 2}
    for name in ("best", "quick"):
        config = cxr_jax.make_config(getattr(cxr_jax.recipes, name)(), small)
        monkeypatch.setattr(cxr_jax.recipes, name, lambda config=config: config)


def write_films(folder, seed, names):
    """Sixty phantoms, whose paths in `folder` follow `names`: a pattern for each class."""
    rows = []
    for number in range(60):
        path = folder / names[number % 2].format(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        phantom = make_phantom(("clear", "focal")[number % 2], seed, number)
        Image.fromarray(phantom.image).save(path)
        rows.append([path, path.parent.name])
    return rows


def run_commands(cli, commands):
    for command in commands:
        status, _, messages = cli(*shlex.split(command, comments=True))
        assert status == 0, (command, messages)


def test_the_readme(cli, tmp_path):
    by_class = ("normal/{}.png", "nodule/{}.png")
    write_films(tmp_path / "my_xrays", 0, by_class)
    for seed, name in enumerate(("other_hospital", "sample"), start=1):
        rows = write_films(tmp_path / name, seed, by_class)
        write_csv(tmp_path / f"{name}.csv", ["path", "label"], rows)
    save(dicom(make_phantom("focal", 3, 0).image, 8), tmp_path / "new.dcm")
    text = (ROOT / "README.md").read_text("utf-8")
    run_commands(cli, re.findall(r"(?m)^cxr-jax (.+?)(?: +#.*)?$", text.partition("```")[2]))
    assert (tmp_path / "runs" / "best" / "report.html").is_file()
    assert (tmp_path / "maps" / "new.heatmap.png").is_file()

    (script,) = re.findall(r"(?m)^python (scripts/.+)$", text)
    short = ["data.image_size=32", "train.epochs=1", "model.weights=none"]
    keys = [f"--config.{key}" for key in (f"data.source={tmp_path / 'my_xrays'}", *short)]
    words = shlex.split(script, comments=True)
    command = [sys.executable, *words, *keys, f"--workdir={tmp_path / 'paper'}"]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    assert (tmp_path / "paper" / "report.html").is_file()


def test_the_worked_study(cli, tmp_path):
    for seed, site in enumerate(("shenzhen", "montgomery")):
        write_films(tmp_path / site, seed, (site + "_{}_0.png", site + "_{}_1.png"))
    text = (ROOT / "docs" / "study.md").read_text("utf-8")
    (listing,) = re.findall(r"(?ms)^```python\n(.*?)^```$", text)
    exec(listing, {})
    run_commands(cli, re.findall(r"(?m)^\$ cxr-jax (.+)$", text))
    named = re.findall(r"`([\w/]+\.(?:html|svg|csv|md|json))`", text)
    assert len(named) > 5
    assert not [name for name in named if not (tmp_path / name).is_file()]
