"""Each table of docs/performance.md, as the races that fill it."""

import dataclasses
import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from scripts.benchmarks import feature_sizes, inputs, scaling
from scripts.benchmarks.contenders import KERAS, ONNX, OURS, PYDICOM, PYTORCH, Contender, field
from scripts.benchmarks.racing import race, seconds_of
from scripts.benchmarks.scoreboard import Scoreboard
from scripts.benchmarks.worker import LUNG_MODEL, LUNG_SIZE, PYRAMID_SIZES, QUICK_SIZE, Task

PAPER_SIZES = {"attn_vgg16": 150, "renet1": 224, "renet2": 224}
_COMMAND = (sys.executable, "-m", "cxr_jax")


def _run(*command: object, cache: Path | None = None) -> None:
    environment = {**os.environ, "CXR_JAX_CACHE": str(cache)} if cache else None
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(done.stderr)


@dataclasses.dataclass(frozen=True)
class Tables:
    folder: Path  # for scratch files
    source: Path  # a manifest of a normal class and a disease
    peer_python: str
    rounds: int
    scale: int  # multiplies the images of each race, which a GPU needs
    model_names: Sequence[str]

    def recipes(self) -> None:
        board = Scoreboard("DINOv2-small, images/s", [PYTORCH, ONNX])
        contenders = field(self.peer_python, PYTORCH, ONNX, with_int8=True)
        files = inputs.list_files(self.folder / "files.txt", self.source, 64 * self.scale)
        quick = Task("files", "dinov2_small", QUICK_SIZE, 16 * self.scale, str(files))
        board.add("`quick`, files to probabilities", race(quick, contenders, self.rounds).rates)
        best = Task("infer", LUNG_MODEL, LUNG_SIZE, 16 * self.scale)
        board.add("`best`, on the same tokens", race(best, contenders, self.rounds).rates)

    def finetuning(self) -> None:
        board = Scoreboard("DINOv2-small, images/s", [PYTORCH])
        steps = Task("step", LUNG_MODEL, LUNG_SIZE, 16)
        rates = race(steps, field(self.peer_python, PYTORCH), self.rounds).rates
        board.add("`finetune`, steps at batch 16", rates)

    def _train(self, contender: Contender) -> None:
        if contender.library != OURS:
            script = "scripts.benchmarks.torch_recipe"
            _run(contender.python, "-m", script, self.source, contender.precision)
            return
        precision = f"--config.train.precision={contender.precision}"
        run = self.folder / f"run-{contender.precision}"
        with tempfile.TemporaryDirectory() as cache:
            _run(*_COMMAND, "train", self.source, precision, "--workdir", run, cache=Path(cache))

    def commands(self) -> None:
        board = Scoreboard("Whole processes, seconds", [PYTORCH])
        contenders = field(self.peer_python, PYTORCH, with_int8=True, compiling=False)
        trainings = {each: functools.partial(self._train, each) for each in contenders}
        board.add("`train SOURCE`", seconds_of(trainings, 1), lower_is_better=True)

        ours = Contender(OURS, sys.executable)
        image = inputs.list_files(self.folder / "one.txt", self.source, 1).read_text()
        commands = {
            "`predict` on one file": ("predict", self.folder / "run-float32", image),
            "`--help`": ("--help",),
        }
        for title, words in commands.items():
            job: Callable[[], None] = functools.partial(_run, *_COMMAND, *words)
            job()  # compiles
            board.add(title, seconds_of({ours: job}, self.rounds), lower_is_better=True)

    def papers(self) -> None:
        board = Scoreboard("The papers' models", [PYTORCH, KERAS, ONNX])
        for model in filter(PAPER_SIZES.__contains__, self.model_names):
            size, folder = PAPER_SIZES[model], self.folder / model
            is_vgg = model == "attn_vgg16"
            peers = (PYTORCH, KERAS) if is_vgg else (PYTORCH,)
            inputs.write_epoch_data(folder, (96 if is_vgg else 48) * self.scale, size)
            epoch = Task("epoch", model, size, 12 if is_vgg else 16, str(folder))
            trained = race(epoch, field(self.peer_python, *peers), self.rounds)
            board.add(f"`{model}` epochs, images/s", trained.rates)
            batch = Task("infer", model, size, 32 * self.scale)
            inferred = race(batch, field(self.peer_python, *peers, ONNX), self.rounds)
            board.add(f"`{model}` batch inference, images/s", inferred.rates)
            if is_vgg:
                board.add("Peak memory in its epochs, GB", trained.memory, lower_is_better=True)
                # The process of ONNX Runtime also holds PyTorch, which exports its model.
                memory = {
                    form: peak for form, peak in inferred.memory.items() if form.library != ONNX
                }
                board.add("Peak memory in its inference, GB", memory, lower_is_better=True)

    def dicom(self) -> None:
        board = Scoreboard("DICOM files of 2048 px, images/s", [PYDICOM])
        forms = field(self.peer_python, PYDICOM)
        contenders = [form for form in forms if form.precision == "float32"]
        for name, syntax in inputs.SYNTAXES.items():
            files = inputs.write_dicom_files(self.folder / "dicom.txt", syntax)
            task = Task("decode", size=LUNG_SIZE, files=str(files))
            board.add(name, race(task, contenders, self.rounds).rates)

    def large_sets(self) -> None:
        print(f"\n{scaling.table([5_000, 50_000]).markdown()}", flush=True)

    def cache(self) -> None:
        print(f"\n{feature_sizes.table().markdown()}", flush=True)

    def models(self) -> None:
        board = Scoreboard("Images/s", [PYTORCH])
        contenders = field(self.peer_python, PYTORCH, compiling=False)
        for model in self.model_names:
            if model in PAPER_SIZES:
                continue
            kinds = ("infer",) if model in PYRAMID_SIZES else ("step", "infer")  # those are frozen
            for kind in kinds:
                task = Task(kind, model, PYRAMID_SIZES.get(model, 150), 16)
                title = f"`{model}`, {'training' if kind == 'step' else 'inference'}"
                board.add(title, race(task, contenders, self.rounds).rates)
