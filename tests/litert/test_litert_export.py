import csv
import functools
import importlib.util
import io
import os
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import cxr_jax
from cxr_jax.data.decode import grey_pixels
from cxr_jax.data.sources.phantom import make_phantom, write_phantoms
from cxr_jax.errors import UserError
from cxr_jax.litert import converting, script
from cxr_jax.litert.predictor import LiteRTPredictor, Network
from cxr_jax.models.heads import StatisticsHead
from cxr_jax.models.lung_head import LungHead
from cxr_jax.ops import plain_ops
from cxr_jax.preprocess.lungs import find_lungs
from tests.data.writers import dicom, save, scaled
from tests.helpers import ROOT, normal, probabilities

LIBRARIES = ("ai_edge_litert", "numpy", "PIL")


@pytest.fixture(scope="module")
def exported(run, tmp_path_factory):
    """Made from a plain export, in its own folder."""
    folder = cxr_jax.export(run, tmp_path_factory.mktemp("litert") / "the model")
    return cxr_jax.export(folder, folder, litert=True)


@pytest.fixture
def own_export(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "copy")


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """The command of a Python that can import only the standard library and `LIBRARIES`."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for name in LIBRARIES:
        package = Path(importlib.util.find_spec(name).origin).parent
        (packages / name).symlink_to(package)
    return folder / "bin" / "python"


def run_script(python, export, *arguments):
    command = [python, "-I", export / "predict.py", *arguments]
    process = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    return process.returncode, process.stdout, process.stderr


def assert_same_output(ours, theirs, tolerance):
    """Each is a command's status, stdout and stderr."""
    assert ours[0] == theirs[0], ours[2]
    assert ours[2].partition("error: ")[2] == theirs[2].partition("error: ")[2]
    rows, expected = (list(csv.DictReader(io.StringIO(output[1]))) for output in (ours, theirs))
    assert list(rows[0]) == list(expected[0])
    for column in ("path", "prediction"):
        assert [row[column] for row in rows] == [row[column] for row in expected]
    np.testing.assert_allclose(probabilities(rows), probabilities(expected), rtol=0, atol=tolerance)


def test_the_script_prints_what_predict_prints(cli, run, exported, bare_python, manifest, tmp_path):
    (tmp_path / "cut.png").write_bytes(b"\x89PNG")
    Image.fromarray(make_phantom("focal", 0, 0).image).save(tmp_path / "=é.jpg")
    paths = [tmp_path / "cut.png", tmp_path / "=é.jpg", tmp_path / "absent.png", manifest.parent]
    expected = cli("predict", run, *paths)
    assert "2 of 75 files" in expected[2]
    assert_same_output(run_script(bare_python, exported, *paths), expected, 1e-4)


def test_the_script_names_what_it_lacks(exported, bare_python, manifest, tmp_path):
    status, _, messages = run_script(bare_python, exported, save(dicom(scaled(12)), tmp_path / "a"))
    assert status == 1 and "pip install pydicom" in messages and "Traceback" not in messages
    status, _, messages = run_script(bare_python, exported, manifest)
    assert status == 1 and "is a table" in messages
    command = [sys.executable, "-I", "-S", exported / "predict.py", "a.png"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 1 and "pip install ai-edge-litert" in process.stderr


def test_the_carried_modules_import_no_other_library():
    allowed = {"cxr_jax", "pydicom", *LIBRARIES, *sys.stdlib_module_names}
    for name, source in script.carried_files().items():
        assert {module.split(".")[0] for module in script.imports_of(source)} <= allowed, name


def test_no_file_holds_a_path_of_this_machine(exported, run):
    for file in exported.iterdir():
        for path in (ROOT, run.parent, sys.prefix):
            assert os.fsencode(path) not in file.read_bytes(), file


@pytest.mark.parametrize("name", ["model.tflite", "model.json"])
def test_a_damaged_file_is_refused(own_export, name):
    content = (own_export / name).read_bytes()
    (own_export / name).write_bytes(content.replace(b"tiny", b"tinz").replace(b"TFL3", b"TFL4"))
    with pytest.raises(UserError, match=f"{name} is .*damaged"):
        LiteRTPredictor(own_export)


def test_a_plain_export_leaves_no_earlier_litert_model_behind(run, own_export):
    cxr_jax.export(run, own_export)
    assert {file.name for file in own_export.iterdir()} == {
        "README.md",
        "model.json",
        "model.safetensors",
    }


def test_restoring_runs_nothing_of_the_export(own_export, tmp_path):
    mark = tmp_path / "ran"
    code = f"open({str(mark)!r}, 'w')"
    (own_export / script.SCRIPT).write_text(code)
    with zipfile.ZipFile(own_export / script.MODULES, "w") as archive:
        archive.writestr("cxr_jax/__init__.py", code)
    cxr_jax.restore(own_export).predict(make_phantom("focal", 0, 0).image)
    assert not mark.exists()
    # Python looks in the current folder first, so nothing there may pass for the package.
    assert not list(own_export.glob("cxr_jax*"))


def test_the_converted_lung_finder_finds_and_refuses_alike():
    network = Network(converting.convert_lung_finder())
    picture = make_phantom("clear", 1, 1).image
    for pixels, is_refused in ((picture, False), (~picture, True), (np.rot90(picture), True)):
        ours, theirs = find_lungs(pixels, network), find_lungs(pixels)
        assert ours.problem == theirs.problem and bool(ours.problem) == is_refused
        np.testing.assert_allclose(ours.soft_mask, theirs.soft_mask, atol=1e-4)


@pytest.mark.parametrize("name", ["lung", "statistics"])
def test_the_heads_that_gather_and_pool_convert(name):
    head = {"lung": LungHead(2, normal=0), "statistics": StatisticsHead(2)}[name]
    features = np.abs(normal(1, 8, 8, 9))

    def logits_of(module, features):
        return module(module.summarise(features), train=False)

    with plain_ops():
        initialise = jax.jit(functools.partial(head.init_with_output, method=logits_of))
        expected, variables = initialise(jax.random.key(0), features)
    apply = functools.partial(head.apply, variables, method=logits_of)
    (logits,) = Network(converting.convert(apply, features, [np.asarray(expected)]))(features)
    np.testing.assert_allclose(logits, expected, atol=1e-4)


def test_a_model_that_does_not_convert_faithfully_is_refused():
    values = np.array([[3, 1, 2]], np.float32)
    with pytest.raises(UserError, match=r"^LiteRT cannot run this model \(.*sort.*\)\. Export"):
        converting.convert(jnp.sort, values, [np.sort(values)])
    with pytest.raises(UserError, match="other scores"):
        converting.convert(jnp.negative, values, [0.1 - values])


@pytest.mark.slow
def test_quick_predicts_alike_in_a_new_environment(cli, real_data, tmp_path):
    manifest = write_phantoms(tmp_path / "phantoms", 30)
    overrides = {"data.source": manifest, "augment.opacities": "never", "train.epochs": 2}
    run = cxr_jax.train(cxr_jax.load_config("quick", overrides), tmp_path / "run").workdir
    assert cli("export", run, "--out", tmp_path / "export", "--litert")[0] == 0

    venv.create(tmp_path / "laptop", with_pip=True)
    python = tmp_path / "laptop" / "bin" / "python"
    install = ["-m", "pip", "install", "ai-edge-litert", "numpy", "pillow", "pydicom"]
    subprocess.run([python, "-I", *install], check=True, capture_output=True)
    for absent in ("jax", "tensorflow", "scipy", "imagecodecs"):
        assert not list((tmp_path / "laptop").glob(f"lib/*/site-packages/{absent}"))

    sideways = tmp_path / "sideways.png"
    Image.fromarray(np.rot90(grey_pixels(real_data / "formats" / "rgba_16bit.png"))).save(sideways)
    films = [real_data / "formats", sideways, *sorted(manifest.parent.glob("images/**/*.png"))[::5]]
    expected = cli("predict", run, *films)
    assert "on its side" in expected[2]
    assert_same_output(run_script(python, tmp_path / "export", *films), expected, 0.01)
