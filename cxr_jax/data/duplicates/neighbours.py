"""Finding the most similar of many unit vectors, at a cost that hardly grows with their number."""

from collections.abc import Iterator

import numpy as np

from cxr_jax.data.duplicates.detail import unit_length

_VECTORS_PER_CENTRE = 100
_CELLS_PER_VECTOR = 4  # a query near the edge of its cell still meets its neighbours
_MAX_CELLS = 4096  # bounds the cost of filing a vector
_MAX_CELL_SIZE = 4000  # only vectors that are all but equal fill a cell so far
_MAX_UNFILED = 500  # so few vectors are faster to compare in full
_SAMPLES_PER_CENTRE = 16
_BATCH = 256


def batches(values: np.ndarray, size: int) -> Iterator[np.ndarray]:
    for start in range(0, len(values), size):
        yield values[start : start + size]


def _positions_by_cell(cells: np.ndarray, count: int) -> list[np.ndarray]:
    order = np.argsort(cells.astype(np.int16), kind="stable")  # a radix sort, for short integers
    ends = np.cumsum(np.bincount(cells, minlength=count))
    return np.split(order, ends[:-1])


def _nearest_centres(vectors: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    """The `count` most similar centres of each vector, as (vectors, count)."""
    found = []
    for batch in batches(vectors, _BATCH):
        similarity = batch @ centres.T
        nearest = [similarity.argmax(1)]
        while len(nearest) < count:
            similarity[np.arange(len(batch)), nearest[-1]] = -np.inf
            nearest.append(similarity.argmax(1))
        found.append(np.stack(nearest, axis=1))
    return np.concatenate(found)


def _fit_centres(vectors: np.ndarray, count: int) -> np.ndarray:
    """Centres (count, length) from a few rounds of k-means on the sphere."""
    shuffled = np.random.default_rng(0).permutation(len(vectors))
    sample = vectors[shuffled[: _SAMPLES_PER_CENTRE * count]]
    centres = sample[:count]
    for _ in range(4):
        cells = _nearest_centres(sample, centres, 1)[:, 0]
        sums = [sample[members].sum(0) for members in _positions_by_cell(cells, count)]
        centres = unit_length(np.array(sums))
    return centres


class Neighbours:
    """Vectors (n, length), filed in cells of similar ones. A query is compared with one cell only.

    The cells' centres are filed in the same way, so that finding that cell is cheap too.
    """

    def __init__(self, vectors: np.ndarray) -> None:
        self._vectors = vectors
        self._centres: Neighbours | None = None
        self._cells = [np.arange(len(vectors))]
        if len(vectors) <= _MAX_UNFILED:
            return
        count = min(len(vectors) // _VECTORS_PER_CENTRE, _MAX_CELLS)
        centres = _fit_centres(vectors, count)
        cells = _nearest_centres(vectors, centres, _CELLS_PER_VECTOR).ravel()
        self._centres = Neighbours(centres)
        self._cells = [
            positions[:_MAX_CELL_SIZE] // _CELLS_PER_VECTOR
            for positions in _positions_by_cell(cells, count)
        ]

    def _comparisons(
        self, queries: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Positions of queries, those of the vectors in their cell, and their similarities."""
        cells = np.zeros(len(queries), np.intp)
        if self._centres is not None:
            cells = self._centres.nearest(queries)
        visitors_by_cell = _positions_by_cell(cells, len(self._cells))
        for members, visitors in zip(self._cells, visitors_by_cell, strict=True):
            if len(members) == 0 or len(visitors) == 0:
                continue
            vectors = self._vectors[members]
            for batch in batches(visitors, _BATCH):
                yield batch, members, queries[batch] @ vectors.T

    def nearest(self, queries: np.ndarray) -> np.ndarray:
        """The position of each query's most similar vector."""
        nearest = np.zeros(len(queries), np.intp)
        for batch, members, scores in self._comparisons(queries):
            nearest[batch] = members[scores.argmax(1)]
        return nearest

    def nearest_outside(
        self, queries: np.ndarray, query_groups: np.ndarray, vector_groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The position of each query's most similar vector of another group, and the similarity.

        The similarity is minus infinity where the cell holds no such vector.
        """
        nearest = np.zeros(len(queries), np.intp)
        similarity = np.full(len(queries), -np.inf, np.float32)
        for batch, members, scores in self._comparisons(queries):
            groups = vector_groups[members]
            best = scores.argmax(1)
            # Masking only the queries that met their own group saves a pass over the scores.
            own = np.flatnonzero(groups[best] == query_groups[batch])
            scores[own] = np.where(groups == query_groups[batch[own], None], -np.inf, scores[own])
            best[own] = scores[own].argmax(1)
            nearest[batch] = members[best]
            similarity[batch] = scores[np.arange(len(batch)), best]
        return nearest, similarity
