"""Finding the same radiograph again after resizing, recompression or a slight crop.

All chests look alike, so plain similarity fails. Candidates come from whitened low frequencies
under several trial crops; each is then aligned, and must agree in its fine detail.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

_CROPS = ((0, 0), (0.035, 0.035), (0.075, 0.075), (0.07, 0), (0, 0.07))  # from each end of an axis
_CROP_PAIRS = np.array(list(itertools.product(_CROPS, _CROPS)), np.float32)
_FREQUENCIES = 12
_CANDIDATES = 4
_CELL_SIZE, _CELLS_SEARCHED = 1500, 4
_MIN_SIMILARITY = 0.55
_MAX_DISTANCE = 0.1  # one minus the correlation of the aligned detail
# Where lookalikes are close, as in synthetic sets, the limit falls with the square of their distance.
_LOOKALIKE_FACTOR = 0.7
_GRID = np.linspace(0.08, 0.92, 36, dtype=np.float32)


def _cosine_basis(size: int, crop: np.ndarray) -> np.ndarray:
    position = ((np.arange(size) + 0.5) / size - crop[0]) / (1 - crop.sum())
    basis = np.cos(np.pi * np.arange(_FREQUENCIES)[:, None] * position)
    weight = np.clip(np.minimum(position, 1 - position) * 8, 0, 1)  # margins hold text and borders
    basis -= (
        (basis * weight).sum(1, keepdims=True)
        / weight.sum()
        * (np.arange(_FREQUENCIES) > 0)[:, None]
    )
    return (basis * weight).astype(np.float32)


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-6)


def _spectra(thumbnails: np.ndarray, crop: np.ndarray) -> np.ndarray:
    rows, columns = (_cosine_basis(thumbnails.shape[1], ends) for ends in crop)
    return _unit_rows(
        (rows @ thumbnails.astype(np.float32) @ columns.T).reshape(len(thumbnails), -1)[:, 1:]
    )


def _neighbourhoods(spectra: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows, with the rows to compare them to. Their number is bounded, so the cost is linear."""
    cells = math.ceil(len(spectra) / _CELL_SIZE)
    if cells <= _CELLS_SEARCHED:
        everything = np.arange(len(spectra))
        yield from ((rows, everything) for rows in np.array_split(everything, cells))
        return
    # Halving at the median of the main axis gives cells of even size.
    leaves = [np.arange(len(spectra))]
    while len(leaves) < cells:
        rows = leaves.pop(0)
        centred = spectra[rows] - spectra[rows].mean(0)
        leaves += np.array_split(
            rows[np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1])], 2
        )
    centres = np.stack([spectra[rows].mean(0) for rows in leaves])
    closeness = spectra @ centres.T - np.square(centres).sum(1) / 2
    for cell, rows in enumerate(leaves):
        closeness[rows, cell] = np.inf
    nearest = np.argpartition(-closeness, _CELLS_SEARCHED)[:, :_CELLS_SEARCHED]
    for cell, targets in enumerate(leaves):
        queries = np.flatnonzero((nearest == cell).any(1))
        yield from (
            (rows, targets) for rows in np.array_split(queries, math.ceil(len(queries) / 4096))
        )


def _candidates(thumbnails: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row, the most similar others, their similarity, and the row's crop that gives it."""
    whole = np.concatenate(
        [
            _spectra(thumbnails[i : i + 4096], _CROP_PAIRS[0])
            for i in range(0, len(thumbnails), 4096)
        ]
    )
    # Shrinking towards zero and a 1/f spectrum keeps the whitening sound in a tiny set.
    mean = whole.sum(0) / (len(whole) + 4)
    frequency = np.hypot(*np.indices((_FREQUENCIES,) * 2)).ravel()[1:]
    spread = np.sqrt((np.square(whole - mean).sum(0) + 0.1 / frequency**3) / len(whole)).astype(
        np.float32
    )
    white = _unit_rows((whole - mean) / spread)

    others = np.zeros((len(whole), _CANDIDATES), int)
    similarity = np.full(others.shape, -np.inf, np.float32)
    crops = np.zeros_like(others)
    for rows, targets in _neighbourhoods(whole):
        images, table = np.asarray(thumbnails[rows], np.float32), white[targets].T
        queries = np.stack(
            [_unit_rows((_spectra(images, crop) - mean) / spread) for crop in _CROP_PAIRS]
        )
        best = queries[0] @ table
        for query in queries[1:]:
            np.maximum(best, query @ table, out=best)
        best[rows[:, None] == targets] = -np.inf
        found = targets[np.argpartition(-best, min(_CANDIDATES, len(targets) - 1))[:, :_CANDIDATES]]
        by_crop = np.einsum("cqd,qkd->cqk", queries, white[found])
        scores = np.hstack(
            [similarity[rows], np.where(found == rows[:, None], -np.inf, by_crop.max(0))]
        )
        keep = np.argsort(-scores, kind="stable")[:, :_CANDIDATES]
        similarity[rows] = np.take_along_axis(scores, keep, 1)
        others[rows] = np.take_along_axis(np.hstack([others[rows], found]), keep, 1)
        crops[rows] = np.take_along_axis(np.hstack([crops[rows], by_crop.argmax(0)]), keep, 1)
    return others, similarity, crops


def _detail(images: np.ndarray, positions: np.ndarray, blur: float) -> np.ndarray:
    """Band-passed images sampled at `positions` (n, axis, grid), in fractions of the side."""
    size = images.shape[1]
    squared = np.square(
        positions.clip(0, 1)[..., None] * size - 0.5 - np.arange(size, dtype=np.float32)
    )

    def smoothed(sigma: float) -> np.ndarray:
        weights = np.exp(np.maximum(squared / (-2 * sigma**2), -30))
        weights /= weights.sum(-1, keepdims=True)
        return weights[:, 0] @ images @ weights[:, 1].swapaxes(1, 2)

    detail = smoothed(blur) - smoothed(2 * blur)
    # Compressing strong edges lets ribs and vessels count, not just the outline that all share.
    detail = np.tanh(detail / (2 * np.abs(detail).mean((1, 2), keepdims=True) + 1e-3))
    return detail / np.maximum(np.linalg.norm(detail, axis=(1, 2), keepdims=True), 1e-6)


def _aligned_distance(sources: np.ndarray, targets: np.ndarray, crops: np.ndarray) -> np.ndarray:
    """Refines each source's crop by Gauss-Newton steps, coarse then fine, and compares the detail."""
    grid = np.broadcast_to(_GRID, (len(crops), 2, len(_GRID)))
    positions = crops[..., :1] + grid * (1 - crops.sum(-1, keepdims=True))
    centred, spacing = _GRID - 0.5, _GRID[1] - _GRID[0]
    for blur in (1.6, 0.8):
        goal = _detail(targets, grid[:1], blur)
        for _ in range(3):
            moved = _detail(sources, positions, blur)
            dy, dx = np.gradient(moved + goal, 2 * spacing, axis=(1, 2))
            slopes = np.stack([dy, dy * centred[:, None], dx, dx * centred], 1).reshape(
                len(crops), 4, -1
            )
            normal = slopes @ slopes.swapaxes(1, 2) + np.eye(4, dtype=np.float32)
            step = np.linalg.solve(
                normal, slopes @ (goal - moved).reshape(len(crops), -1, 1)
            ).reshape(-1, 2, 2)
            positions = positions + step[..., :1] + step[..., 1:] * centred
    return 1 - (_detail(sources, positions, blur) * goal).sum((1, 2))


def near_duplicates(thumbnails: np.ndarray) -> dict[tuple[int, int], float]:
    """Pairs of rows (lower first) that show one radiograph, with the correlation of their detail."""
    if len(thumbnails) < 2:
        return {}
    others, similarity, crops = _candidates(thumbnails)

    def distances(rows: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        chunks = [(rows[i : i + 128], ranks[i : i + 128]) for i in range(0, len(rows), 128)]
        return np.concatenate(
            [np.zeros(0)]
            + [
                _aligned_distance(
                    thumbnails[r].astype(np.float32),
                    thumbnails[others[r, k]].astype(np.float32),
                    _CROP_PAIRS[crops[r, k]],
                )
                for r, k in chunks
            ]
        )

    limit = _MAX_DISTANCE
    if len(thumbnails) > _CANDIDATES:
        sample = np.arange(0, len(thumbnails), math.ceil(len(thumbnails) / 256))
        usual = np.median(distances(sample, np.full(len(sample), _CANDIDATES - 1)))
        limit = min(limit, _LOOKALIKE_FACTOR * float(usual) ** 2)
    rows, ranks = np.nonzero(similarity >= _MIN_SIMILARITY)
    pairs: dict[tuple[int, int], float] = {}
    for row, other, distance in zip(
        rows.tolist(), others[rows, ranks].tolist(), distances(rows, ranks).tolist(), strict=True
    ):
        if distance < limit:
            key = (min(row, other), max(row, other))
            pairs[key] = max(pairs.get(key, 0), 1 - distance)
    return pairs
