"""A small study with each kind of stored file, which later releases must open.

`python -m tests.stored_study` stores it under the current format's number, once that is final.
"""

import contextlib
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from PIL import Image

import cxr_jax
from cxr_jax.data.sources.phantom import make_phantom
from cxr_jax.files import read_csv, write_csv, write_json
from cxr_jax.runs.checkpoints import saved_steps
from cxr_jax.upgrades import FORMAT_VERSION
from tests.helpers import ROOT, ctrl_c, when_logged
from tests.models.dinov2_golden import PROCESSOR, write_folder

MODELS = ("lungs", "findings", "derived", "interrupted", "export")
IMAGE = "away/1.png"
_NEVER_READ = ("*.html", "figures", "tensorboard")


def archive_of(version):
    return ROOT / "tests" / "fixtures" / f"format{version}.tar.xz"


def write_site(folder, seed):
    """The same films under two classes, and under two findings of which one may be uncertain."""
    folder.mkdir()
    classes, findings = [], []
    for number in range(36):
        label = ("clear", "focal")[number % 2]
        image = make_phantom(label, seed, number, shape=(96, 96)).image
        Image.fromarray(image).save(folder / f"{number}.png")
        known = [f"{number}.png", f"p{seed}-{number}", 20 + number]
        classes.append([*known, label])
        findings.append([*known, number % 2, -1 if number == 4 else int(number % 3 == 0)])
    write_csv(folder / "classes.csv", ["path", "patient", "age", "label"], classes)
    write_csv(folder / "findings.csv", ["path", "patient", "age", "Mass", "Edema"], findings)


def config(recipe, source, **keys):
    common = {"data.source": source, "model.weights": "weights", "split.folds": 3}
    return cxr_jax.load_config(recipe, {**common, "train.epochs": 2, **keys})


def write_models():
    of_classes = {"report.positive": "focal", "augment.opacities": "always"}
    cxr_jax.train(config("best", "home/classes.csv", **of_classes), "lungs")
    cxr_jax.crossvalidate(config("best", "home/findings.csv"), "findings")
    from_a_run = {"model.weights": "lungs", "data.image_size": 48}
    cxr_jax.train(config("best", "away/classes.csv", **from_a_run), "derived")
    cxr_jax.evaluate("lungs", "away/classes.csv", name="Away")
    cxr_jax.calibrate("lungs", "away/classes.csv", "export", images=20)
    cxr_jax.prepare("home/findings.csv", "home.cxr", "findings/final/config.json")
    tuning = config("finetune", "home/classes.csv", **{"train.head_epochs": 2})
    with when_logged("Epoch 1/", ctrl_c), contextlib.suppress(KeyboardInterrupt):
        cxr_jax.train(tuning, "interrupted")
    return cxr_jax.train(tuning, "unbroken")


def write_study():
    """Into the current folder. expected.json has what each model said when it was stored."""
    Path("weights").mkdir()
    size = {"crop_size": {"height": 48, "width": 48}}
    write_folder(Path("weights"), processor={**PROCESSOR, **size})
    write_site(Path("home"), seed=0)
    write_site(Path("away"), seed=1)
    unbroken = write_models()
    expected = {
        "risks": {name: cxr_jax.restore(name).predict(IMAGE).tolist() for name in MODELS},
        "cutoffs": {name: cxr_jax.restore(name).calibration.decision.cutoffs for name in MODELS},
        "step": saved_steps(Path("interrupted/checkpoints"))[0],
        "unbroken_history": read_csv(unbroken.workdir / "history.csv"),
    }
    write_json(Path("expected.json"), expected)
    shutil.rmtree("unbroken")


def main():
    cxr_jax.tune_process()
    archive = archive_of(FORMAT_VERSION)
    if archive.exists():
        sys.exit(f"error: {archive} holds a format that is final. Raise FORMAT_VERSION.")

    def if_read(member):
        return None if any(map(Path(member.name).match, _NEVER_READ)) else member

    with tempfile.TemporaryDirectory() as scratch:
        study = Path(scratch, "study")
        study.mkdir()
        with contextlib.chdir(study):
            write_study()
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(study, "study", filter=if_read)


if __name__ == "__main__":
    main()
