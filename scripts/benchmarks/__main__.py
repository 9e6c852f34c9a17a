"""Measures cxr-jax beside Keras and PyTorch. Run it from the checkout, on an otherwise idle machine."""

import argparse
import functools
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from cxr_jax.data.loading import open_source
from cxr_jax.data.sources import expand_paths
from cxr_jax.data.sources.phantom import write_phantoms
from cxr_jax.files import write_csv
from cxr_jax.preprocess.preprocessing import Preprocessing
from scripts.benchmarks.racing import OURS, Contender, Scoreboard, race, seconds_of
from scripts.benchmarks.worker import LUNG_MODEL, LUNG_SIZE, PYRAMID_SIZES, Task

SHAPES = [f"{size}x{batch}" for size in (150, 224, 101) for batch in (1, 12, 32)]
MODELS = (
    "renet1",
    "renet2",
    "attn_vgg19",
    "vgg16",
    "ncovnet",
    "resnet18",
    "resnet50",
    "densenet121",
    "densenet201",
    "inception_v3",
    "inception_resnet_v2",
    "googlenet",
    "squeezenet",
    "mobilenet",
    "efficientnet_b0",
    "luz",
    "xception",
    *PYRAMID_SIZES,
)
_WORK = {"step": "train", "infer": "infer"}
_LARGE_FILES = 1000


def _run(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True
    ).stdout.strip()


def _version(python: str, package: str) -> str | None:
    try:
        return _run(python, "-c", f"import importlib.metadata as m; print(m.version('{package}'))")
    except subprocess.CalledProcessError:
        return None


def _write_epoch_data(folder: Path, train: int) -> None:
    """The same phantoms as files for us, and already decoded for the peers."""
    manifest = write_phantoms(folder, train + train // 4 + 6, shape=(150, 150))
    data = open_source(str(manifest), Preprocessing(150))
    parts = np.repeat(["train", "validation", "test"], [train, train // 4, 6])
    paths = [example.path for example in data.examples]
    write_csv(manifest, ["path", "label", "split"], zip(paths, data.labels, parts, strict=True))
    targets = np.unique(data.labels, return_inverse=True)[1]
    arrays = {part: data.read(np.flatnonzero(parts == part)) for part in set(parts.tolist())}
    labels = {f"{part}_labels": targets[parts == part] for part in arrays}
    np.savez(folder / "arrays.npz", allow_pickle=False, **arrays, **labels)


def _list_large_files(folder: Path, radiographs: Path | None) -> None:
    if radiographs is None:
        radiographs = write_phantoms(folder / "large", 24, shape=(1024, 1024)).parent / "images"
    large = [path for path in expand_paths([radiographs]) if min(Image.open(path).size) >= 1024]
    (folder / "large.txt").write_text(
        "\n".join(itertools.islice(itertools.cycle(large), _LARGE_FILES))
    )


def _until_first_step(command: list[str], run: Path) -> None:
    """With a checkpoint due after every step, the first one's folder marks the step's end."""
    shutil.rmtree(run, ignore_errors=True)
    with subprocess.Popen(
        [*command, "--config.train.checkpoint_seconds=0", f"--workdir={run}"],
        stderr=subprocess.DEVNULL,
    ) as process:
        while not any(run.glob("checkpoints/*")):
            if process.poll() is not None:
                sys.exit(f"{command} failed.")
            time.sleep(0.02)
        process.kill()


class Benchmark:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments, self.folder, self.rounds = arguments, folder, arguments.rounds
        self.ours = {OURS: Contender(sys.executable, "ours")}
        python = arguments.peer_python
        self.keras = {
            f"Keras {v}": Contender(python, "keras_peer") for v in [_version(python, "keras")] if v
        }
        self.eager = {
            f"PyTorch {v}": Contender(python, "torch_peer")
            for v in [_version(python, "torch")]
            if v
        }
        self.compiled = (
            {"torch.compile": Contender(python, "torch_peer", "compiled")} if self.eager else {}
        )

    def targets(self) -> None:
        peers = {**self.keras, **self.eager, **self.compiled}
        board, everyone = (
            Scoreboard("Attention-VGG16, 150 px", [], list(peers)),
            {**self.ours, **peers},
        )
        _write_epoch_data(self.folder, self.arguments.epoch_images)
        rates, memory = race(Task("epoch", folder=str(self.folder)), everyone, self.rounds)
        board.add("Whole epochs, images/s", rates)
        board.add("Peak memory in them, GB", memory, lower_is_better=True)
        board.add(
            "Batch inference, images/s", race(Task("infer", batch=32), everyone, self.rounds)[0]
        )
        board.add("One image, images/s", race(Task("infer", batch=1), everyone, self.rounds)[0])

    def commands(self) -> None:
        board = Scoreboard("Files and commands", [], list(self.keras))
        _list_large_files(self.folder, self.arguments.radiographs)
        board.add(
            "Decode and resize, images/s",
            race(Task("decode", folder=str(self.folder)), {**self.ours, **self.keras}, self.rounds)[
                0
            ],
        )

        ours = [sys.executable, "-m", "cxr_jax"]
        train = [
            "train",
            "--config=attn_vgg16_d1",
            f"--config.model.weights={self.arguments.weights}",
            "--config.train.epochs=1",
        ]
        image, run, model = (
            (self.folder / "large.txt").read_text().partition("\n")[0],
            self.folder / "run",
            self.folder / "model.keras",
        )
        _run(
            *ours,
            *train,
            f"--config.data.source={write_phantoms(self.folder / 'few', 24)}",
            f"--workdir={run}",
        )
        jobs = {OURS: functools.partial(_run, *ours, "predict", run, image)}
        for name, contender in self.keras.items():
            script = (contender.python, "-m", "scripts.benchmarks.keras_predict", model)
            _run(*script)
            jobs[name] = functools.partial(_run, *script, image)
        board.add("`predict` on one file, s", seconds_of(jobs, self.rounds), lower_is_better=True)

        train.append(f"--config.data.source={self.arguments.source}")
        launches = {OURS: functools.partial(_until_first_step, ours + train, self.folder / "again")}
        board.add(
            "Second `train` to first step, s",
            seconds_of(launches, self.rounds),
            lower_is_better=True,
        )
        helps = {OURS: functools.partial(_run, *ours, "--help")}
        board.add("`--help`, s", seconds_of(helps, self.rounds), lower_is_better=True)

    def recipes(self) -> None:
        peers = {**self.eager, **self.compiled}
        board, everyone = Scoreboard("Images/s", [], list(peers)), {**self.ours, **peers}
        tasks = {
            "`best`, views to probabilities": Task("infer", LUNG_MODEL, LUNG_SIZE, 512),
            "`finetune`, steps at batch 32": Task("step", LUNG_MODEL, LUNG_SIZE, 32),
        }
        for title, task in tasks.items():
            board.add(title, race(task, everyone, self.rounds)[0])

    def shapes(self) -> None:
        plain = {"Plain": Contender(sys.executable, "ours", "plain")}
        board = Scoreboard("Attention-VGG16, images/s", list(plain), [*self.keras, *self.eager])
        for kind, shape in itertools.product(_WORK, self.arguments.shapes):
            size, batch = map(int, shape.split("x"))
            rates, _ = race(
                Task(kind, size=size, batch=batch),
                {**self.ours, **plain, **self.keras, **self.eager},
                self.rounds,
            )
            board.add(f"{_WORK[kind]}, {size} px, batch {batch}", rates)

    def models(self) -> None:
        board = Scoreboard("Images/s", [], list(self.eager))
        for model, kind in itertools.product(self.arguments.models, _WORK):
            if model in PYRAMID_SIZES and kind == "step":
                continue  # their recipes freeze them
            size = PYRAMID_SIZES.get(model, 224 if model.startswith("renet") else 150)
            board.add(
                f"{model}, {_WORK[kind]}",
                race(Task(kind, model, size, 16), {**self.ours, **self.eager}, self.rounds)[0],
            )


def main() -> None:
    tables = ("targets", "commands", "recipes", "shapes", "models")
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmarks", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables[:2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--peer-python",
        default=sys.executable,
        help="the interpreter with the peers; absent ones are left out",
    )
    parser.add_argument(
        "--epoch-images", type=int, default=96, help="a multiple of 48; use thousands on a GPU"
    )
    parser.add_argument(
        "--radiographs", type=Path, help="a folder of large images to decode; default: phantoms"
    )
    parser.add_argument(
        "--source", default="phantom", help="the data for the time to the first step"
    )
    parser.add_argument("--weights", default="imagenet")
    parser.add_argument("--shapes", nargs="+", default=SHAPES, metavar="SIZExBATCH")
    parser.add_argument("--models", nargs="+", default=MODELS)
    arguments = parser.parse_args()
    # Contenders wait on the GPU together, and each uses only one.
    os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", TF_CPP_MIN_LOG_LEVEL="2")
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
    print(
        f"Medians of {arguments.rounds} rounds ± half their range. The ratio is to the best peer."
    )
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(arguments, Path(folder))
        for table in arguments.tables:
            getattr(benchmark, table)()


if __name__ == "__main__":
    main()
