"""PyTorch with channels last and fused Adam, eager or compiled, in float32 or under autocast."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from scripts.benchmarks.torch_lungs import LungModel
from scripts.benchmarks.torch_networks import build
from scripts.benchmarks.worker import CLASSES, STEPS_IN_A_GPU_CALL, Task, Work, random_images, serve

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
_CPU_BATCH = 8  # in inference; larger ones leave the cache
torch.backends.cudnn.benchmark = True


class Learner:
    def __init__(self, task: Task) -> None:
        model = build(task.model, task.size)
        if isinstance(model, LungModel) and task.kind == "step":
            model.add_adapters()
        self.model = model.to(DEVICE, memory_format=torch.channels_last)
        self._forward: Callable = torch.compile(self.model) if task.compiled else self.model
        self._rounds = task.precision == "bfloat16"
        self.optimiser = torch.optim.Adam(
            [p for p in self.model.parameters() if p.requires_grad], 1e-4, fused=True
        )

    def logits(self, grey: torch.Tensor) -> torch.Tensor:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=self._rounds):
            return self._forward(
                grey.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
            )

    def step(self, grey: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        self.optimiser.zero_grad()
        loss = functional.cross_entropy(self.logits(_augment(grey)), labels)
        loss.backward()
        self.optimiser.step()
        return loss.detach()


def _tensor(images: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(images).to(DEVICE)[:, None] / 255


def _augment(grey: torch.Tensor) -> torch.Tensor:
    u = torch.rand(8, len(grey), device=DEVICE) * 2 - 1
    cos, sin = torch.cos(u[0] * math.radians(50)), torch.sin(u[0] * math.radians(50))
    zoom_x, zoom_y = (1 + 0.1 * u[1:3]) * u[3:5].sign()
    matrix = torch.stack(
        [cos * zoom_x, -sin * zoom_y, 0.4 * u[5], sin * zoom_x, cos * zoom_y, 0.4 * u[6]], 1
    )
    grid = functional.affine_grid(matrix.view(-1, 2, 3), list(grey.shape), align_corners=False)
    moved = functional.grid_sample(grey, grid, padding_mode="border", align_corners=False)
    return (moved + u[7].view(-1, 1, 1, 1) * 20 / 255).clamp(0, 1)


def epoch(task: Task) -> Work:
    learner, arrays = Learner(task), np.load(f"{task.files}/arrays.npz")
    train, validation = _tensor(arrays["train"]), _tensor(arrays["validation"])
    labels, answers = (
        torch.from_numpy(arrays[f"{part}_labels"]).to(DEVICE) for part in ("train", "validation")
    )
    best = -1.0

    def work() -> int:
        nonlocal best
        learner.model.train()
        for rows in torch.randperm(len(train), device=DEVICE).split(task.batch):
            learner.step(train[rows], labels[rows])
        learner.model.eval()
        with torch.no_grad():
            guesses = torch.cat([learner.logits(x).argmax(1) for x in validation.split(task.batch)])
        torch.save(
            [learner.model.state_dict(), learner.optimiser.state_dict()], f"{task.files}/last.pt"
        )
        if (accuracy := (guesses == answers).float().mean().item()) > best:
            best = accuracy
            torch.save(learner.model.state_dict(), f"{task.files}/best.pt")
        return len(train)

    return work


def step(task: Task) -> Work:
    learner, images = Learner(task), _tensor(random_images(task))
    labels, count = (
        torch.arange(task.batch, device=DEVICE) % CLASSES,
        STEPS_IN_A_GPU_CALL if ON_GPU else 1,
    )

    def work() -> int:
        torch.stack([learner.step(images, labels) for _ in range(count)]).cpu()
        return count * task.batch

    return work


def infer(task: Task) -> Work:
    learner, images = Learner(task), random_images(task)
    learner.model.eval()

    @torch.inference_mode()
    def work() -> int:
        batches = _tensor(images).split(len(images) if ON_GPU else _CPU_BATCH)
        return len(torch.cat([learner.logits(batch).softmax(1) for batch in batches]).cpu())

    return work


if __name__ == "__main__":
    serve({"epoch": epoch, "step": step, "infer": infer, "files": infer})
