"""The heat maps of one image."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from cxr_jax.preprocess.resizing import Shape

_ORDER = ("gradcam", "attention_gradcam", "attention")


@dataclasses.dataclass(frozen=True)
class Explanation:
    """`maps` has "gradcam" and, for attention models, "attention_gradcam" and the raw "attention".

    Maps run from 0 to 1, and high is important. A Grad-CAM map is scaled to a peak of 1, or is all
    zero where nothing speaks for the class.
    """

    label: str
    probability: float
    image: np.ndarray
    coarse: dict[str, np.ndarray]  # unscaled, on the model's own grid
    map_back: Callable[[np.ndarray, Shape], np.ndarray]
    is_evidence: bool = False  # whether "gradcam" is the model's own score for each place
    called: bool = True  # whether the model's decision for this image names the class

    @property
    def names(self) -> list[str]:
        return [name for name in _ORDER if name in self.coarse]

    @property
    def empty(self) -> list[str]:
        return [name for name in self.names if not self.coarse[name].any()]

    def map_at(self, name: str, shape: Shape) -> np.ndarray:
        """One map over the whole image, drawn at any shape."""
        heat = self.map_back(self.coarse[name], shape)
        if name != "attention" and heat.max() > 0:
            heat /= heat.max()
        return heat

    @functools.cached_property
    def maps(self) -> dict[str, np.ndarray]:
        """Every map at the image's own size."""
        return {name: self.map_at(name, self.image.shape) for name in self.names}

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.maps["gradcam"], dtype)


def leading(explanations: Iterable[Explanation]) -> Explanation:
    """Of one image's classes, the called one of highest risk, or the likeliest if none is called."""
    return max(explanations, key=lambda explanation: (explanation.called, explanation.probability))
