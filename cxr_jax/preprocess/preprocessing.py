"""The one way from a decoded image to a model's input, for training and prediction alike."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from cxr_jax.files import Json
from cxr_jax.preprocess.focus import focus_on
from cxr_jax.preprocess.lung_input import LungNetwork
from cxr_jax.preprocess.lungs import find_lungs
from cxr_jax.preprocess.resizing import resize
from cxr_jax.preprocess.view import View

LUNGS_ONLY = (
    "This model sees only the lungs. It cannot see the heart, the mediastinum or the bases behind "
    "the diaphragm; for findings there, train with data.focus=chest."
)
_WHITE = 255


class Normalisation(NamedTuple):
    """The channel means and deviations that a set of weights expects."""

    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """`view` runs on the host, and its bytes are what is stored. The rest runs on the device."""

    size: int
    normalisation: Normalisation = dataclasses.field(default_factory=Normalisation)
    focus: str = "whole"
    aspect: str = "square"  # the aspect is not kept, as in both papers
    bits: int = 8  # of grey, before resizing
    lung_finder: int = 1  # a stored run keeps the finder that it was trained with

    @property
    def finds_lungs(self) -> bool:
        return self.focus != "whole"

    @property
    def view_settings(self) -> Json:
        """All that `view` depends on. Stored views serve any preprocessing that agrees in these."""
        settings = {
            "size": self.size,
            "focus": self.focus,
            "aspect": self.aspect,
            "bits": self.bits,
        }
        return {**settings, "lung_finder": self.lung_finder} if self.finds_lungs else settings

    def view(self, pixels: np.ndarray, lung_network: LungNetwork | None = None) -> View:
        """What the model sees of a decoded image, uint8 (H, W)."""
        if not self.finds_lungs:
            return View(resize(pixels, (self.size, self.size)))
        lungs = find_lungs(pixels, lung_network)
        view = focus_on(pixels, lungs.soft_mask, self.focus, self.size)
        return dataclasses.replace(view, confidence=lungs.confidence, problem=lungs.problem)

    def model_input(self, views: Any, augment: Callable[[Any], Any] | None = None) -> Any:
        """uint8 (N, H, W) to normalised (N, H, W, 3). `augment` changes grey images in [0, 1]."""
        grey = views / _WHITE
        if augment:
            grey = augment(grey)
        mean, std = np.array(self.normalisation, np.float32).reshape(2, 1, 1, 1, 3)
        return (grey[..., None] - mean) / std

    def to_json(self) -> Json:
        return {**self.view_settings, **self.normalisation._asdict()}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        settings = dict(stored)
        normalisation = Normalisation(tuple(settings.pop("mean")), tuple(settings.pop("std")))
        return cls(normalisation=normalisation, **settings)
