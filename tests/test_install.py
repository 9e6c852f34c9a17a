"""The package as users get it: installed into a new environment, far from the checkout."""

import os
import subprocess
import sys
import zipfile

import pytest

from cxr_jax.config import bundled_configs
from cxr_jax.data.sources.phantom import write_phantoms
from cxr_jax.files import read_csv
from tests.helpers import ROOT

pytestmark = pytest.mark.slow


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def write_class_folders(folder):
    manifest = write_phantoms(folder / "phantoms", 45)
    for row in read_csv(manifest):
        image = manifest.parent / row["path"]
        (folder / "films" / row["label"]).mkdir(parents=True, exist_ok=True)
        image.rename(folder / "films" / row["label"] / image.name)


def test_a_wheel_and_a_git_url_both_train_predict_and_export(tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    configs = {f"cxr_jax/configs/{name}.py" for name in bundled_configs()}
    assert configs <= set(zipfile.ZipFile(wheel).namelist())

    run(sys.executable, "-m", "venv", "environment", cwd=tmp_path)
    programs = tmp_path / "environment" / "bin"
    install = [programs / "pip", "install", "--no-compile", "-c", ROOT / "constraints.txt"]
    write_class_folders(tmp_path)
    sources = {"wheel": [wheel], "git": ["--force-reinstall", "--no-deps", f"git+file://{ROOT}"]}
    for name, source in sources.items():
        run(*install, *source, cwd=tmp_path)
        command = programs / "cxr-jax"
        run(command, "train", "films", "--config", "quick", "--workdir", name, cwd=tmp_path)
        assert (tmp_path / name / "report.html").is_file()
        run(command, "export", name, "--out", f"{name}_export", cwd=tmp_path)
        predictions = run(command, "predict", f"{name}_export", "films", cwd=tmp_path)
        assert len(predictions.splitlines()) == 1 + 45
