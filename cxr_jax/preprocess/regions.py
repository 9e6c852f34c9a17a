"""The connected regions of a mask (H, W) in NumPy alone, as a LiteRT export runs without SciPy."""

import numpy as np


def label_regions(mask: np.ndarray) -> np.ndarray:
    """Numbers the regions from 1, in the order of their first pixels, and leaves the rest 0.

    Pixels join at their sides, not at their corners.
    """
    starts = mask.copy()
    starts[:, 1:] &= ~mask[:, :-1]
    runs = starts.cumsum().reshape(mask.shape) * mask  # each stretch of a row has its number
    # Two runs that touch do so first where one of them starts.
    touching = mask[:-1] & mask[1:] & (starts[:-1] | starts[1:])
    firsts = _first_of_each_group(int(runs.max()) + 1, runs[:-1][touching], runs[1:][touching])
    _, numbers = np.unique(firsts, return_inverse=True)
    return numbers[runs]


def _first_of_each_group(count: int, uppers: np.ndarray, lowers: np.ndarray) -> np.ndarray:
    """For each of `count` runs, the earliest that a chain of touching pairs joins it to."""
    firsts = np.arange(count)
    while (firsts[uppers] != firsts[lowers]).any():
        pairs = np.sort([firsts[uppers], firsts[lowers]], axis=0)
        np.minimum.at(firsts, pairs[1], pairs[0])
        while (firsts != firsts[firsts]).any():
            firsts = firsts[firsts]
    return firsts


def holes_in(mask: np.ndarray) -> np.ndarray:
    """The unmarked pixels from which no unmarked path leads out of the picture."""
    gaps = label_regions(~np.pad(mask, 1))
    return gaps[1:-1, 1:-1] > 1  # the first gap is the one that holds the added border
