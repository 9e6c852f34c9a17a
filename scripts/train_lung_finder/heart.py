"""Takes the heart and mediastinum out of V7's masks, which run behind them up to the spine."""

import numpy as np
from scipy import ndimage

# How much of a lung's width may be taken, at its apex, a third and two thirds down, and its base.
# The limit is what keeps a white lung, whose border with the heart cannot be seen.
_DEPTHS = (0, 1 / 3, 2 / 3, 1)
_MOST_OF_LEFT_LUNG = (0.15, 0.25, 0.55, 0.65)
_MOST_OF_RIGHT_LUNG = (0.1, 0.15, 0.3, 0.3)
_BEND_COST = 0.06  # for the square of a sideways step, in units of a strong edge
_RETURN_COST = 1.0  # for each step back towards the spine in the lower half, where hearts widen
_DEPTH_COST = 0.3  # for taking a whole row


def remove_heart(pixels: np.ndarray, lungs: np.ndarray) -> np.ndarray:
    """Cuts a bool (H, W) mask along the heart's borders. The heart must be on the picture's right."""
    regions, count = ndimage.label(lungs)
    if count != 2:
        return lungs
    centres = [column for _, column in ndimage.center_of_mass(lungs, regions, [1, 2])]
    right, left = (regions == number + 1 for number in np.argsort(centres))
    left = _trim(pixels, left, _MOST_OF_LEFT_LUNG)
    right = _trim(pixels[:, ::-1], right[:, ::-1], _MOST_OF_RIGHT_LUNG)[:, ::-1]
    return left | right


def _trim(pixels: np.ndarray, lung: np.ndarray, limits: tuple[float, ...]) -> np.ndarray:
    """Trims a lung whose inner side is on the left, along the best edge from bright to dark."""
    rows = np.flatnonzero(lung.any(axis=1))
    columns = np.arange(lung.shape[1])
    inner_edge = ndimage.minimum_filter1d(lung[rows].argmax(axis=1), len(rows) // 4 + 1)
    share_taken = (columns - inner_edge[:, None]) / lung.any(axis=0).sum()
    limit = np.interp(np.linspace(0, 1, len(rows)), _DEPTHS, limits)

    darkening = -ndimage.gaussian_filter(pixels.astype(np.float32), 1.5, order=(0, 1))
    strong_edge = np.quantile(np.abs(darkening[lung]), 0.95) + 1e-3
    gains = np.clip(darkening[rows] / strong_edge, 0, 1.5) - _DEPTH_COST * share_taken
    gains[share_taken < 0] = 0  # outside the lung, where nothing is taken
    gains[share_taken > limit[:, None]] = -10

    trimmed = lung.copy()
    trimmed[rows] &= columns >= _best_path(gains)[:, None]
    return trimmed


def _best_path(gains: np.ndarray) -> np.ndarray:
    """The column in each row of the smooth downward path that gains most."""
    columns = np.arange(gains.shape[1])
    steps = columns[:, None] - columns
    upper_costs = _BEND_COST * steps**2
    lower_costs = upper_costs + _RETURN_COST * np.maximum(-steps, 0)
    totals = gains[0]
    came_from = []
    for depth, row in enumerate(gains[1:]):
        costs = upper_costs if depth < len(gains) / 2 else lower_costs
        options = totals - costs
        came_from.append(options.argmax(axis=1))
        totals = options.max(axis=1) + row
    path = [totals.argmax()]
    for origins in reversed(came_from):
        path.append(origins[path[-1]])
    return np.array(path[::-1])
