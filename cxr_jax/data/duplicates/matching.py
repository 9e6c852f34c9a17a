"""Finding the copies of each radiograph: resized, recompressed, re-toned, cropped or turned.

An index proposes a few candidates for each picture, and each pair is judged on its own. The nearest
copies can fill all of a picture's places, so groups search again until none of them grows.
"""

import numpy as np

from cxr_jax.data.duplicates.candidates import Candidates, Index
from cxr_jax.data.duplicates.verdict import copy_similarity
from cxr_jax.data.groups import connected_groups

_SEARCHERS = 4  # members of a group that search again on its behalf
_BATCH = 32  # pairs whose arrays fit the processor's cache

type Pairs = dict[tuple[int, int], float]


def _copies_among(thumbnails: np.ndarray, candidates: Candidates, chosen: np.ndarray) -> Pairs:
    """The copies among the candidates at the positions `chosen`."""
    pairs: Pairs = {}
    for start in range(0, len(chosen), _BATCH):
        batch = chosen[start : start + _BATCH]
        sources = candidates.sources[batch]
        targets = candidates.targets[batch]
        scores = copy_similarity(thumbnails[sources], thumbnails[targets], candidates.poses[batch])
        for position in np.flatnonzero(scores):
            first, second = sorted((int(sources[position]), int(targets[position])))
            pairs[first, second] = float(scores[position])
    return pairs


def _next_searchers(candidates: Candidates, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The rows that may find more, now that the groups `before` have merged into those `after`."""
    grown = np.bincount(after)[after] > np.bincount(before)[before]

    # A row is crowded if several of its candidates turned out to be copies of each other.
    proposals = np.column_stack([candidates.sources, after[candidates.targets]])
    distinct, repeats = np.unique(proposals, axis=0, return_counts=True)
    crowded = distinct[repeats > 1, 0]

    rows = np.random.default_rng(0).permutation(np.union1d(np.flatnonzero(grown), crowded))
    rows = rows[np.argsort(after[rows], kind="stable")]
    place_in_group = np.arange(len(rows)) - np.searchsorted(after[rows], after[rows])
    return rows[place_in_group < _SEARCHERS]


def near_duplicates(thumbnails: np.ndarray) -> Pairs:
    """Pairs of rows (lower first) that show one radiograph, with the correlation of their detail.

    `thumbnails` are uint8 (n, 48, 48). The pairs connect the copies of a radiograph, but not every
    two copies are listed: there may be hundreds.
    """
    count = len(thumbnails)
    if count < 2:
        return {}
    index = Index(thumbnails)
    pairs: Pairs = {}
    groups = np.arange(count)
    searchers = np.arange(count)
    while len(searchers) > 0:
        candidates = index.candidates(searchers, groups)
        before = groups
        # Best candidates first, so that most later ones are already joined and need no verdict.
        for rank in np.unique(candidates.ranks):
            apart = groups[candidates.sources] != groups[candidates.targets]
            chosen = np.flatnonzero(apart & (candidates.ranks == rank))
            pairs |= _copies_among(thumbnails, candidates, chosen)
            groups = connected_groups(count, pairs)
        searchers = _next_searchers(candidates, before, groups)
    return pairs
