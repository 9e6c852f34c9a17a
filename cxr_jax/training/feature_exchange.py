"""Sharing the work of a set's features between hosts, which have no disk in common."""

import dataclasses
from collections.abc import Iterator
from typing import Self

import jax
import numpy as np

from cxr_jax.training import hosts
from cxr_jax.training.feature_table import FeatureTable

_ROWS_AT_ONCE = 16  # from each host


@dataclasses.dataclass(frozen=True)
class Exchange:
    held: np.ndarray  # bool (hosts, rows): what each host's cache had
    host: int

    @classmethod
    def alone(cls, held: np.ndarray) -> Self:
        return cls(held[None], 0)

    @classmethod
    def among_hosts(cls, held: np.ndarray) -> Self:
        hosts.wait_for_all()
        return cls(hosts.from_each(held), jax.process_index())

    @property
    def _providers(self) -> np.ndarray:
        """For each row, a host that holds it, or else the one whose turn it is to compute it."""
        providers = self.held.argmax(0)
        nowhere = np.flatnonzero(~self.held.any(0))
        providers[nowhere] = np.arange(len(nowhere)) % len(self.held)
        return providers

    def rows_to_compute(self) -> list[int]:
        return np.flatnonzero((self._providers == self.host) & ~self.held[self.host]).tolist()

    def from_other_hosts(self, table: FeatureTable) -> Iterator[tuple[int, np.ndarray]]:
        """The rows that this host still lacks. Meanwhile it sends its own from `table`."""
        if len(self.held) == 1:
            return
        providers = self._providers
        lacking = ~self.held[self.host] & (providers != self.host)
        wanted = ~self.held.all(0)
        queues = [np.flatnonzero(wanted & (providers == host)) for host in range(len(self.held))]
        hosts.wait_for_all()  # each computes at its own pace
        for start in range(0, max(map(len, queues)), _ROWS_AT_ONCE):
            turns = [queue[start : start + _ROWS_AT_ONCE] for queue in queues]
            sent = np.zeros((_ROWS_AT_ONCE, *table.shape[1:]), table.dtype)
            sent[: len(turns[self.host])] = table[turns[self.host]]
            for rows, received in zip(turns, hosts.from_each(sent), strict=True):
                for row, features in zip(rows.tolist(), received, strict=False):
                    if lacking[row]:
                        yield row, features
