"""ONNX Runtime on the exported PyTorch model, in float32 or with dynamic quantisation."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from scripts.benchmarks.torch_networks import build
from scripts.benchmarks.worker import Task, Work, random_images, serve

_BATCH = 2


def _session(task: Task, folder: Path) -> onnxruntime.InferenceSession:
    model = build(task.model, task.size).eval()
    example = torch.rand(_BATCH, 3, task.size, task.size)
    path = folder / "model.onnx"
    torch.onnx.export(model, (example,), path, input_names=["images"], verbose=False)
    if task.precision == "int8":
        graph = onnx.load(path)
        del graph.graph.value_info[:]  # the quantiser infers other shapes, and would refuse these
        path = folder / "int8.onnx"
        quantize_dynamic(graph, path, ["MatMul"], per_channel=True, weight_type=QuantType.QInt8)
    return onnxruntime.InferenceSession(path)


def infer(task: Task) -> Work:
    with tempfile.TemporaryDirectory() as folder:
        session = _session(task, Path(folder))
    images = np.repeat(random_images(task)[:, None] / np.float32(255), 3, 1)

    def work() -> int:
        for batch in np.split(images, len(images) // _BATCH):
            session.run(None, {"images": batch})
        return len(images)

    return work


if __name__ == "__main__":
    serve({"infer": infer, "files": infer})
