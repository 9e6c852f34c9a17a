"""Proposing, for each picture, the few others that may be copies of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cxr_jax.data.duplicates.detail import coarse_detail, unit_length
from cxr_jax.data.duplicates.poses import orientations
from cxr_jax.data.duplicates.signatures import Reader, fit_whitening, trial_poses

_CANDIDATES = 6  # for each picture
_MIN_SIMILARITY = 0.65
_CELL_SIZE = 150  # signatures for each centre
_MAX_CELLS = 768
_CELLS_PER_SIGNATURE = 4
_SAMPLE_SIZE = 2000  # pictures from which the whitening and the centres are learnt
_BATCH = 512


@dataclass(frozen=True)
class Candidates:
    """Pairs of rows that may be copies. A pose takes points of the target to those of the source."""

    sources: np.ndarray  # (pairs,)
    targets: np.ndarray  # (pairs,)
    poses: np.ndarray  # (pairs, 3, 3)
    ranks: np.ndarray  # (pairs,), 0 for a source's most similar target


def _positions_by_cell(cells: np.ndarray, count: int) -> list[np.ndarray]:
    order = np.argsort(cells.astype(np.int16), kind="stable")
    ends = np.cumsum(np.bincount(cells, minlength=count))
    return np.split(order, ends[:-1])


def _batches(values: np.ndarray, size: int) -> Iterator[np.ndarray]:
    for start in range(0, len(values), size):
        yield values[start : start + size]


def _nearest_centres(signatures: np.ndarray, centres: np.ndarray, count: int = 1) -> np.ndarray:
    """The `count` most similar centres of each signature, as (signatures, count)."""
    found = []
    for batch in _batches(signatures, 512):
        similarity = batch @ centres.T
        nearest = [similarity.argmax(1)]
        while len(nearest) < count:
            similarity[np.arange(len(batch)), nearest[-1]] = -np.inf
            nearest.append(similarity.argmax(1))
        found.append(np.stack(nearest, axis=1))
    return np.concatenate(found)


def _fit_centres(signatures: np.ndarray, count: int) -> np.ndarray:
    """Centres (count, length) from a few rounds of k-means on the sphere."""
    centres = signatures[np.random.default_rng(0).choice(len(signatures), count, replace=False)]
    for _ in range(4):
        cells = _nearest_centres(signatures, centres)[:, 0]
        sums = [signatures[members].sum(0) for members in _positions_by_cell(cells, count)]
        centres = unit_length(np.array(sums))
    return centres


class Index:
    """The signatures of all pictures in eight orientations, filed in cells of similar ones.

    A picture is looked up in every trial pose, and each pose is compared with one cell only. That
    keeps the cost nearly linear in the number of pictures.
    """

    def __init__(self, thumbnails: np.ndarray) -> None:
        details = np.concatenate([coarse_detail(part) for part in _batches(thumbnails, _BATCH)])
        self._details = details
        self._reader = Reader(trial_poses(), side=details.shape[-1])
        oriented = Reader(orientations(), side=details.shape[-1])
        stride = math.ceil(len(details) / _SAMPLE_SIZE)
        self._whitening = fit_whitening(oriented.values(details[::stride]))

        # Entry number e is the picture e // 8 in the orientation e % 8.
        parts = [oriented.signatures(part, self._whitening) for part in _batches(details, _BATCH)]
        table = np.concatenate([part.swapaxes(0, 1) for part in parts])
        length = table.shape[-1]
        self._entries = table.reshape(-1, length)

        cell_count = min(math.ceil(len(self._entries) / _CELL_SIZE), _MAX_CELLS)
        self._centres = _fit_centres(table[::stride].reshape(-1, length), cell_count)
        repeats = min(_CELLS_PER_SIGNATURE, cell_count)
        cells = _nearest_centres(self._entries, self._centres, repeats).ravel()
        self._cells = [positions // repeats for positions in _positions_by_cell(cells, cell_count)]

    def candidates(self, rows: np.ndarray, groups: np.ndarray) -> Candidates:
        """The most similar pictures to each of `rows`: none of its own group, and one of any other.

        `groups` (n,) numbers the groups of copies found so far.
        """
        parts = [self._best_matches(batch, groups) for batch in _batches(rows, _BATCH)]
        sources, trials, entries, ranks = np.concatenate(parts, axis=1)
        targets, orientation = np.divmod(entries, len(orientations()))
        poses = trial_poses()[trials] @ np.linalg.inv(orientations())[orientation]
        return Candidates(sources, targets, poses, ranks)

    def _best_matches(self, rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """The source, trial pose, entry and rank of each candidate, as (4, pairs)."""
        queries = self._reader.signatures(self._details[rows], self._whitening)
        entry_groups = np.repeat(groups, len(orientations()))
        entries, similarity = self._nearest_entries(
            queries.reshape(-1, queries.shape[-1]), np.tile(groups[rows], len(queries)), entry_groups
        )
        entries = entries.reshape(-1, len(rows)).T
        similarity = similarity.reshape(-1, len(rows)).T

        matches = []
        matched_groups = entry_groups[entries]
        for rank in range(_CANDIDATES):
            left = np.flatnonzero(similarity.max(1) >= _MIN_SIMILARITY)
            trials = similarity[left].argmax(1)
            matches.append([rows[left], trials, entries[left, trials], np.full(len(left), rank)])
            taken = matched_groups[left] == matched_groups[left, trials, None]
            similarity[left] = np.where(taken, -np.inf, similarity[left])
        return np.concatenate(matches, axis=1)

    def _nearest_entries(
        self, queries: np.ndarray, query_groups: np.ndarray, entry_groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each query, the most similar entry of another group in its cell, and the similarity."""
        nearest = np.zeros(len(queries), np.intp)
        similarity = np.full(len(queries), -np.inf, np.float32)
        cells = _nearest_centres(queries, self._centres)[:, 0]
        visitors_by_cell = _positions_by_cell(cells, len(self._cells))
        for entries, visitors in zip(self._cells, visitors_by_cell, strict=True):
            if len(entries) == 0 or len(visitors) == 0:
                continue
            signatures = self._entries[entries]
            cell_groups = entry_groups[entries]
            for batch in _batches(visitors, 256):
                scores = queries[batch] @ signatures.T
                best = scores.argmax(1)
                # Masking only the queries that met their own group saves a pass over the scores.
                own = np.flatnonzero(cell_groups[best] == query_groups[batch])
                scores[own] = np.where(
                    cell_groups == query_groups[batch[own], None], -np.inf, scores[own]
                )
                best[own] = scores[own].argmax(1)
                nearest[batch] = entries[best]
                similarity[batch] = scores[np.arange(len(batch)), best]
        return nearest, similarity
