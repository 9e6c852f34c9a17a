"""The epochs of one stage."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from cxr_jax.data.splits import Split
from cxr_jax.models.spec import ModelSpec
from cxr_jax.settings import TrainSettings
from cxr_jax.training import hosts
from cxr_jax.training.batching import PADDING, epoch_batches, even_batches, into_dispatches
from cxr_jax.training.feeding import Feed
from cxr_jax.training.optimisers import make_schedule
from cxr_jax.training.scores import BY_AUC, mean_auc
from cxr_jax.training.stages import Stage
from cxr_jax.training.step import Batch, State, Steps

_ACCELERATOR_STEPS = 16  # in one dispatch


def steps_in_a_dispatch(schedule: TrainSettings) -> int:
    usual = 1 if jax.default_backend() == "cpu" else _ACCELERATOR_STEPS
    return schedule.steps_per_dispatch or usual


class Examples(NamedTuple):
    """All that training needs of a set."""

    feed: Feed
    targets: np.ndarray
    split: Split


class Validation(NamedTuple):
    logits: np.ndarray
    targets: np.ndarray
    scores: dict[str, float]  # the epoch's row of the history
    criterion: str  # the score that picks the best epoch


class Trainer:
    def __init__(
        self,
        spec: ModelSpec,
        stage: Stage,
        examples: Examples,
        seed: int,
        heads: np.ndarray | None = None,
    ) -> None:
        """`heads` (heads, rows) says which rows each of several heads learns from."""
        self.stage = stage
        self.rows = examples.split.rows(*stage.parts)
        self.steps_per_epoch = stage.steps_per_epoch(examples.split)
        self.last_step = stage.schedule.epochs * self.steps_per_epoch
        self._task, self._examples, self._seed = spec.task, examples, seed
        self._layout = hosts.layout()
        self._on_cpu = jax.default_backend() == "cpu"
        shares: tuple[float, ...] = ()
        if heads is None:
            self._weights = self._example_weights(self.rows)
        else:
            own_rows = [np.flatnonzero(learns) for learns in heads]
            self._weights = np.stack([self._example_weights(rows) for rows in own_rows], -1)
            shares = tuple(len(rows) / len(self.rows) for rows in own_rows)
        self._schedule = make_schedule(stage.schedule, self.steps_per_epoch)
        self.steps = Steps.of(spec, stage, self._schedule, shares)

    def _example_weights(self, rows: np.ndarray) -> np.ndarray:
        """Each row's weight in the loss of a model that learns from `rows`, then 0 for padding."""
        targets = self._examples.targets[rows]
        class_weights = self.stage.class_weights(self._task.membership(targets))
        weights = np.zeros(len(self._examples.targets) + 1, np.float32)
        weights[rows] = self._task.example_weights(targets, class_weights)
        return weights

    def _read(self, shares: list[np.ndarray]) -> Iterator[np.ndarray]:
        """Padding repeats a training image, so that no other part's pixels ever reach a step."""
        return self._examples.feed([np.where(rows < 0, self.rows[0], rows) for rows in shares])

    def _dispatches(self, epoch: int, done: int) -> Iterator[tuple[Batch, int]]:
        """The rest of the epoch, on the devices, with the number of steps in each dispatch."""
        schedule = self.stage.schedule
        batches = epoch_batches(self.rows, schedule.batch_size, self._seed, epoch)
        dispatches = into_dispatches(batches[done:], steps_in_a_dispatch(schedule))
        shares = [self._layout.share(dispatch) for dispatch in dispatches]
        mesh = jax.sharding.Mesh(jax.local_devices(), "devices")
        by_device = jax.NamedSharding(mesh, jax.P("devices"))
        for dispatch, rows, inputs in zip(dispatches, shares, self._read(shares), strict=True):
            real = rows >= 0
            targets = self._examples.targets[rows]
            weights = self._weights[rows]
            numbers = np.where(real, self._examples.split.numbers[rows], PADDING).astype(np.int32)
            steps = int((dispatch[:, 0] >= 0).sum())
            yield jax.device_put(Batch(inputs, targets, weights, numbers), by_device), steps

    def finish_epoch(self, state: State, between_steps: Callable[[State, int], None]) -> State:
        """Trains to the end of the state's epoch. `between_steps` gets the dispatches done so far."""
        epoch, done = divmod(int(state.step), self.steps_per_epoch)
        bar = tqdm(
            desc=f"Epoch {epoch + 1}/{self.stage.schedule.epochs}",
            total=self.steps_per_epoch,
            initial=done,
            leave=False,
            unit="step",
            disable=None,
        )
        with bar:
            for number, (batch, steps) in enumerate(self._dispatches(epoch, done), start=1):
                # The batch was read and sent while the previous dispatch ran. Waiting reads nothing back.
                state.step.block_until_ready()
                state = self.steps.train(state, batch, np.int32(steps), np.int32(self._seed))
                done += steps
                bar.update(steps)
                if done < self.steps_per_epoch:
                    between_steps(state, number)
        return state

    def logits(self, state: State, rows: np.ndarray) -> np.ndarray:
        devices = self._layout.hosts * self._layout.local_devices
        batches = even_batches(rows, devices * (16 if self._on_cpu else 128))
        shares = [self._layout.share(batch[None])[:, 0] for batch in batches]
        outputs = [self.steps.logits(state.variables, inputs) for inputs in self._read(shares)]
        unpadded = [np.asarray(logits)[: batches.shape[1]] for logits in outputs]
        return np.concatenate(unpadded)[: len(rows)]

    def validate(self, state: State) -> Validation:
        rows = self._examples.split.rows("validation")
        logits, targets = self.logits(state, rows), self._examples.targets[rows]
        membership = self._task.membership(targets)
        hits = self._task.hits(self._task.decide(logits), targets)
        recalls = [hits[members].mean() for members in membership.T if members.any()]
        train_loss, train_accuracy = np.asarray(state.totals) / len(self.rows)
        scores = {
            "train_loss": train_loss,
            "train_accuracy": train_accuracy,
            "validation_loss": self._task.log_losses(logits, targets).mean(),
            "validation_accuracy": hits.mean(),
            "validation_balanced_accuracy": np.mean(recalls or hits),
            "learning_rate": self._schedule(int(state.step) - 1),
        }
        weighted = (self._weights[self.rows] != 1).any()
        criterion = "validation_balanced_accuracy" if weighted else "validation_accuracy"
        if self.stage.adapter_rank or not self._task.exclusive:
            criterion = BY_AUC
            scores[criterion] = mean_auc(self._task, logits, targets)
        scores = {name: float(value) for name, value in scores.items()}
        return Validation(logits, targets, scores, criterion)
