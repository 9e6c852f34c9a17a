"""Predicting from an export through LiteRT. All but the two networks is the code of `predict`."""

import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from cxr_jax.data.decode import grey_pixels
from cxr_jax.errors import BadImage, NotFrontal, UserError
from cxr_jax.files import file_hash, read_json, unsealed
from cxr_jax.outputs import EXPORT_RECORD
from cxr_jax.parallel import map_images, usable_cores
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.tasks import stored_task
from cxr_jax.tasks.calibration import Calibration

MODEL = "model.tflite"
LUNG_FINDER = "lung_finder.tflite"


class Network:
    """A LiteRT model with one input, as a function that gives a list of its outputs."""

    def __init__(self, content: bytes, threads: int = 1) -> None:
        self._interpreter = Interpreter(model_content=content, num_threads=threads)
        self._interpreter.allocate_tensors()
        (self._input,) = self._interpreter.get_input_details()
        self._outputs = self._interpreter.get_output_details()
        self._running = threading.Lock()  # an interpreter holds one set of tensors

    def __call__(self, inputs: np.ndarray) -> list[np.ndarray]:
        with self._running:
            self._interpreter.set_tensor(self._input["index"], inputs)
            self._interpreter.invoke()
            return [self._interpreter.get_tensor(output["index"]) for output in self._outputs]


def _checked_content(path: Path, hashes: dict[str, str]) -> bytes:
    if not path.is_file() or file_hash(path) != hashes.get(path.name):
        raise UserError(
            f"{path} is missing or damaged, or belongs to another export. "
            "Copy the whole folder again."
        )
    return path.read_bytes()


class LiteRTPredictor:
    """The model in a folder that `export --litert` wrote. The options are those of `restore`."""

    def __init__(
        self, folder: Path, *, anyway: bool = False, threshold: float | None = None
    ) -> None:
        record = unsealed(read_json(folder / EXPORT_RECORD), folder / EXPORT_RECORD)
        self.anyway = anyway
        self.task = stored_task(record["model"]["task"], record["model"]["classes"])
        self.preprocessing = Preprocessing.from_json(record["model"]["preprocessing"])
        stored = Calibration.from_json(record["calibration"])
        self.calibration = stored.at_threshold(self.task, threshold)

        hashes = record.get("extras", {})
        self._model = Network(_checked_content(folder / MODEL, hashes), usable_cores())
        self._lung_network = None
        if self.preprocessing.finds_lungs:
            self._lung_network = Network(_checked_content(folder / LUNG_FINDER, hashes))

    def _view(self, path: str) -> np.ndarray:
        view = self.preprocessing.view(grey_pixels(path), self._lung_network)
        if view.problem and not self.anyway:
            raise NotFrontal(path, view.problem)
        return view.pixels

    def predict_files(
        self, paths: Sequence[str], on_error: Callable[[BadImage], None]
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Each usable file with its probabilities, as they come. `on_error` hears of the others."""
        for path, view in zip(paths, map_images(self._view, paths), strict=True):
            if isinstance(view, BadImage):
                on_error(view)
                continue
            (logits,) = self._model(view[None])
            yield path, self.calibration.risks(self.task, logits[0])
