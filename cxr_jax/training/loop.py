"""The training loop. It needs only NumPy batches, from whichever store holds the images."""

import contextlib
import dataclasses
import logging
import math
import signal
import threading
from collections.abc import Iterator
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from cxr_jax.config import augments, follows_paper
from cxr_jax.data.prepared import PreparedSet
from cxr_jax.data.splits import Split
from cxr_jax.errors import Interrupted
from cxr_jax.evaluation.calibration import log_losses
from cxr_jax.models.heads import SCALING
from cxr_jax.models.network import Normalisation
from cxr_jax.training import hosts
from cxr_jax.training.batching import epoch_batches, even_batches, into_dispatches
from cxr_jax.training.optimisers import make_optimiser, make_schedule
from cxr_jax.training.recorder import Recorder, check_finite
from cxr_jax.training.step import Batch, State, Steps, replicate, to_host
from cxr_jax.training.summaries import Summaries

log = logging.getLogger(__name__)

_IMBALANCE = 1.5  # the largest class over the smallest, from which "auto" weights them
_ACCELERATOR_STEPS = 16  # in one dispatch
_HOSTS_AGREE_EVERY = 8  # dispatches


def class_weights(config: ConfigDict, labels: np.ndarray) -> np.ndarray:
    counts = np.bincount(labels)
    imbalanced = counts.max() >= _IMBALANCE * counts.min() and not follows_paper(config)
    balance = {"balanced": True, "none": False, "auto": imbalanced}[config.train.class_weights]
    return (counts.mean() / counts if balance else np.ones(len(counts))).astype(np.float32)


def compute_dtype(precision: str) -> str:
    """bfloat16 where the hardware has it, which on NVIDIA cards is from Ampere on."""
    device = jax.local_devices()[0]
    native = device.platform == "tpu" or str(getattr(device, "compute_capability", "")).split(".")[
        0
    ] in map(str, range(8, 100))
    return ("bfloat16" if native else "float32") if precision == "auto" else precision


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turns the first SIGTERM or Ctrl-C into a flag. A second acts at once."""
    requested = threading.Event()
    signals = (
        (signal.SIGINT, signal.SIGTERM)
        if threading.current_thread() is threading.main_thread()
        else ()
    )

    def request(number: int, _: Any) -> None:
        requested.set()
        signal.signal(number, previous[number])

    previous: dict[int, Any] = {number: signal.signal(number, request) for number in signals}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class Trainer:
    def __init__(
        self,
        config: ConfigDict,
        model: nn.Module,
        normalisation: Normalisation,
        data: PreparedSet,
        split: Split,
        summaries: Summaries | None = None,
    ) -> None:
        self.summaries = summaries or Summaries(model, normalisation, data, config.data.image_size)
        self._config, self._data, self._layout = config, data, hosts.layout()
        self._split = split
        self._train_rows, self._validation_rows = split.rows("train"), split.rows("validation")
        self._on_cpu = jax.default_backend() == "cpu"
        self.steps_per_epoch = math.ceil(len(self._train_rows) / config.train.batch_size)
        self._per_dispatch = config.train.steps_per_dispatch or (
            1 if self._on_cpu else _ACCELERATOR_STEPS
        )
        self.class_weights = class_weights(config, data.labels[self._train_rows])
        self._schedule = make_schedule(config.train, self.steps_per_epoch)
        frozen = getattr(model, "freeze_backbone", False)
        self.steps = Steps(
            model,
            make_optimiser(config.train, self._schedule, frozen),
            normalisation,
            config.augment,
            compute_dtype(config.train.precision),
            on_summaries=frozen and not augments(config),
            label_smoothing=config.train.label_smoothing,
        )
        self.refits = self.steps.on_summaries and config.train.refit == "auto"

    def initial_state(self, variables: dict[str, Any]) -> State:
        if SCALING in variables:
            variables = self.summaries.with_scaling(variables, self._train_rows)
        return self.steps.initial_state(variables)

    def _read(self, shares: list[np.ndarray], state: State) -> Iterator[np.ndarray]:
        """Padding repeats a training image, so that no other part's pixels ever reach a step."""
        filled = [np.where(rows < 0, self._train_rows[0], rows) for rows in shares]
        if self.steps.on_summaries:
            return map(self.summaries.of(state.variables).__getitem__, filled)
        return self._data.store.stream(filled)

    def _dispatches(self, state: State, epoch: int, done: int) -> Iterator[tuple[Batch, int]]:
        """The rest of the epoch, on the devices, with the number of steps in each dispatch."""
        batches = epoch_batches(
            self._train_rows, self._config.train.batch_size, self._config.seed, epoch
        )
        dispatches = into_dispatches(batches[done:], self._per_dispatch)
        shares = [self._layout.share(dispatch).astype(np.int32) for dispatch in dispatches]
        mesh = jax.sharding.Mesh(jax.local_devices(), "devices")
        by_device = jax.NamedSharding(mesh, jax.P("devices"))
        for dispatch, rows, images in zip(
            dispatches, shares, self._read(shares, state), strict=True
        ):
            labels = self._data.labels[rows]
            batch = Batch(images, labels, self.class_weights[labels] * (rows >= 0), rows)
            yield jax.device_put(batch, by_device), int((dispatch[:, 0] >= 0).sum())

    def _train_epoch(
        self, state: State, step: int, recorder: Recorder | None, stop: threading.Event
    ) -> State:
        epoch, done = divmod(step, self.steps_per_epoch)
        description = f"Epoch {epoch + 1}/{self._config.train.epochs}"
        with tqdm(
            desc=description,
            total=self.steps_per_epoch,
            initial=done,
            leave=False,
            unit="step",
            disable=None,
        ) as bar:
            for number, (batch, count) in enumerate(self._dispatches(state, epoch, done), start=1):
                # The batch was read and sent while the previous dispatch ran. Waiting reads nothing back.
                state.step.block_until_ready()
                state = self.steps.train(state, batch, np.int32(count), np.int32(self._config.seed))
                done += count
                bar.update(count)
                if done == self.steps_per_epoch:
                    break
                asking = self._layout.hosts == 1 or number % _HOSTS_AGREE_EVERY == 0
                if asking and hosts.on_any(stop.is_set()):
                    _interrupt(state, recorder)
                if recorder and recorder.overdue:
                    recorder.save(state)
        return state

    def _validation_logits(self, state: State) -> np.ndarray:
        devices = self._layout.hosts * self._layout.local_devices
        batches = even_batches(
            self._validation_rows, 16 * devices if self._on_cpu else 128 * devices
        )
        shares = [self._layout.share(batch[None])[:, 0] for batch in batches]
        outputs = [
            self.steps.logits(state.variables, images) for images in self._read(shares, state)
        ]
        return np.concatenate([np.asarray(logits)[: batches.shape[1]] for logits in outputs])[
            : len(self._validation_rows)
        ]

    def _end_epoch(self, state: State, step: int, recorder: Recorder | None) -> State:
        logits, labels = self._validation_logits(state), self._data.labels[self._validation_rows]
        loss, accuracy = np.asarray(state.totals) / len(self._train_rows)
        check_finite((loss, logits), step)
        correct = logits.argmax(-1) == labels
        scores = {
            "train_loss": loss,
            "train_accuracy": accuracy,
            "validation_loss": log_losses(logits, labels).mean(),
            "validation_accuracy": correct.mean(),
            "validation_balanced_accuracy": np.mean(
                [correct[labels == c].mean() for c in np.unique(labels)]
            ),
            "learning_rate": self._schedule(step - 1),
        }
        state = state._replace(totals=replicate(np.zeros(2, np.float32)))
        if recorder:
            chosen_by = (
                "validation_accuracy"
                if (self.class_weights == 1).all()
                else "validation_balanced_accuracy"
            )
            recorder.end_epoch(
                state,
                {name: float(value) for name, value in scores.items()},
                chosen_by,
                logits,
                labels,
            )
        return state

    def refit(self, variables: dict[str, Any]) -> dict[str, Any]:
        """What all the epochs make of initial `variables`, on training and validation together."""
        parts = np.where(self._split.parts == "validation", "train", self._split.parts)
        whole = Trainer(
            self._config,
            self.steps.model,
            self.steps.normalisation,
            self._data,
            dataclasses.replace(self._split, parts=parts),
            self.summaries,
        )
        state = replicate(whole.initial_state(variables))
        for epoch in range(self._config.train.epochs):
            state = whole._train_epoch(
                state, epoch * whole.steps_per_epoch, None, threading.Event()
            )
        check_finite(refitted := to_host(state.variables), int(state.step))
        return refitted

    def fit(self, state: State, recorder: Recorder | None) -> State:
        """Trains from a replicated `state` to the last epoch. Only the first host has a `recorder`."""
        step, last_step = int(state.step), self._config.train.epochs * self.steps_per_epoch
        with (
            _stop_requests() as stop,
            contextlib.closing(recorder) if recorder else contextlib.nullcontext(),
        ):
            while step < last_step:
                state = self._train_epoch(state, step, recorder, stop)
                step += self.steps_per_epoch - step % self.steps_per_epoch
                state = self._end_epoch(state, step, recorder)
                if hosts.on_any(stop.is_set()):
                    _interrupt(state, recorder)
        return state


def _interrupt(state: State, recorder: Recorder | None) -> None:
    if recorder and recorder.progress.step != int(state.step):
        recorder.save(state)
    raise Interrupted(f"Stopped and saved at step {int(state.step)}. The same command resumes.")
