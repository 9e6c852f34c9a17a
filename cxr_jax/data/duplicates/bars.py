"""Painting over the black bars that padding or shifting adds to a picture."""

import numpy as np

_BLACK = 3  # compression lifts a bar a little above zero


def _without_top_and_bottom(thumbnails: np.ndarray) -> np.ndarray:
    side = thumbnails.shape[1]
    lit = thumbnails.max(2) > _BLACK
    above = lit.argmax(1)
    below = lit[:, ::-1].argmax(1)
    # The row beside a bar is partly bar.
    first = above + (above > 0)
    last = side - 1 - below - (below > 0)
    rows = np.arange(side).clip(first[:, None], last[:, None])
    return thumbnails[np.arange(len(thumbnails))[:, None], rows]


def without_bars(thumbnails: np.ndarray) -> np.ndarray:
    """Thumbnails (n, side, side) whose edge pixels are repeated over their black bars.

    A bar's sharp edge would drown the detail beside it.
    """
    columns = _without_top_and_bottom(thumbnails).swapaxes(1, 2)
    return np.ascontiguousarray(_without_top_and_bottom(columns).swapaxes(1, 2))
