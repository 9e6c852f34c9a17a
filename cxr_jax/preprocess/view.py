"""What a model sees of one image, and where in the image that is."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np

from cxr_jax.files import Json
from cxr_jax.preprocess.resizing import Shape, resize


class Box(NamedTuple):
    """A part of a picture, in shares of its width and height, so that it suits any size."""

    left: float
    top: float
    right: float
    bottom: float

    def in_pixels(self, shape: Shape) -> tuple[float, float, float, float]:
        height, width = shape
        return self.left * width, self.top * height, self.right * width, self.bottom * height


@dataclasses.dataclass(frozen=True, eq=False)
class View:
    pixels: np.ndarray  # uint8 (size, size)
    box: Box | None = None  # None for the whole picture. In a crop, 0 marks what is hidden
    confidence: float = 1.0  # the lung finder's
    problem: str = ""  # why the picture seems to be no frontal chest film

    def map_back(self, heat: np.ndarray, shape: Shape) -> np.ndarray:
        """Lays a map of the view over the whole picture drawn at `shape`. What was hidden gets 0."""
        if self.box is None:
            return resize(heat, shape)
        left, top, right, bottom = (round(edge) for edge in self.box.in_pixels(shape))
        whole = np.zeros(shape, np.float32)
        part = whole[top:bottom, left:right]
        if part.size:
            seen = resize((self.pixels > 0).astype(np.uint8) * 255, part.shape) > 127
            np.copyto(part, resize(heat, part.shape), where=seen)
        return whole

    def alone(self) -> "View":
        """The view as a picture of its own, for drawing a map over what the model saw."""
        return dataclasses.replace(self, box=self.box and Box(0, 0, 1, 1))

    @property
    def details(self) -> Json:
        """All but the pixels, for storing beside them."""
        return {"box": self.box, "confidence": self.confidence, "problem": self.problem}

    @classmethod
    def with_details(cls, pixels: np.ndarray, details: Json) -> Self:
        box = Box(*details["box"]) if details["box"] else None
        return cls(pixels, box, details["confidence"], details["problem"])
