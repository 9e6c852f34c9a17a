"""Which example goes where: a pure function of the seed and the epoch."""

import math
from typing import NamedTuple

import numpy as np

PADDING = -1


class Layout(NamedTuple):
    """The devices that share a batch."""

    local_devices: int
    hosts: int = 1
    host: int = 0

    def share(self, batches: np.ndarray) -> np.ndarray:
        """This host's part of (steps, batch), as (local devices, steps, rows), padded to divide."""
        devices = self.hosts * self.local_devices
        padded = np.pad(
            batches, ((0, 0), (0, -batches.shape[1] % devices)), constant_values=PADDING
        )
        return padded.reshape(len(batches), self.hosts, self.local_devices, -1)[
            :, self.host
        ].swapaxes(0, 1)


def into_batches(rows: np.ndarray, batch_size: int) -> np.ndarray:
    """(steps, batch), the last one padded, so that every row is there exactly once."""
    return np.pad(rows, (0, -len(rows) % batch_size), constant_values=PADDING).reshape(
        -1, batch_size
    )


def even_batches(rows: np.ndarray, at_most: int) -> np.ndarray:
    """As `into_batches`, at the size that wastes least on padding."""
    return into_batches(rows, math.ceil(len(rows) / math.ceil(len(rows) / at_most)))


def epoch_batches(rows: np.ndarray, batch_size: int, seed: int, epoch: int) -> np.ndarray:
    order = np.argsort(np.random.default_rng([seed, epoch]).random(len(rows)), kind="stable")
    return into_batches(rows[order], batch_size)


def into_dispatches(batches: np.ndarray, steps: int) -> list[np.ndarray]:
    """Groups of `steps` batches, the last filled up with empty ones so that all have one shape."""
    padded = np.pad(batches, ((0, -len(batches) % steps), (0, 0)), constant_values=PADDING)
    return list(padded.reshape(-1, steps, batches.shape[1]))
