"""Proposing, for each picture, the few others that may be copies of it."""

import math
from dataclasses import dataclass

import numpy as np

from cxr_jax.data.duplicates.detail import coarse_detail
from cxr_jax.data.duplicates.neighbours import Neighbours, batches
from cxr_jax.data.duplicates.poses import orientations
from cxr_jax.data.duplicates.signatures import Reader, fit_whitening, trial_poses

_CANDIDATES = 3  # for each picture
_MIN_SIMILARITY = 0.65
_SAMPLE_SIZE = 2000  # pictures from which the whitening is learnt
_BATCH = 1024


@dataclass(frozen=True)
class Candidates:
    """Pairs of rows that may be copies. A pose takes points of the target to those of the source."""

    sources: np.ndarray  # (pairs,)
    targets: np.ndarray  # (pairs,)
    poses: np.ndarray  # (pairs, 3, 3)
    ranks: np.ndarray  # (pairs,), 0 for a source's most similar target


class Index:
    """The signatures of all pictures in eight orientations, in which trial poses are looked up."""

    def __init__(self, thumbnails: np.ndarray) -> None:
        details = np.concatenate([coarse_detail(part) for part in batches(thumbnails, _BATCH)])
        oriented = Reader(orientations(), side=details.shape[-1])
        stride = math.ceil(len(details) / _SAMPLE_SIZE)
        self._details = details
        self._reader = Reader(trial_poses(), side=details.shape[-1])
        self._whitening = fit_whitening(oriented.values(details[::stride]))
        # Entry number e is the picture e // 8 in the orientation e % 8.
        self._entries = Neighbours(oriented.signatures(details, self._whitening))

    def candidates(self, rows: np.ndarray, groups: np.ndarray) -> Candidates:
        """The most similar pictures to each of `rows`: none of its own group, and one of any other.

        `groups` (n,) numbers the groups of copies found so far.
        """
        parts = [self._best_matches(batch, groups) for batch in batches(rows, _BATCH)]
        sources, trials, entries, ranks = np.concatenate(parts, axis=1)
        targets, orientation = np.divmod(entries, len(orientations()))
        poses = trial_poses()[trials] @ np.linalg.inv(orientations())[orientation]
        return Candidates(sources, targets, poses, ranks)

    def _best_matches(self, rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """The source, trial pose, entry and rank of each candidate, as (4, pairs)."""
        queries = self._reader.signatures(self._details[rows], self._whitening)
        query_groups = np.repeat(groups[rows], len(trial_poses()))
        entry_groups = np.repeat(groups, len(orientations()))
        entries, similarity = self._entries.nearest_outside(queries, query_groups, entry_groups)
        entries = entries.reshape(len(rows), -1)
        similarity = similarity.reshape(len(rows), -1)

        matches = []
        matched_groups = entry_groups[entries]
        for rank in range(_CANDIDATES):
            left = np.flatnonzero(similarity.max(1) >= _MIN_SIMILARITY)
            trials = similarity[left].argmax(1)
            matches.append([rows[left], trials, entries[left, trials], np.full(len(left), rank)])
            taken = matched_groups[left] == matched_groups[left, trials, None]
            similarity[left] = np.where(taken, -np.inf, similarity[left])
        return np.concatenate(matches, axis=1)
