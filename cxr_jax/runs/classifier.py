"""A trained model with its class names and preprocessing, ready for files or arrays."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image

from cxr_jax.data.decode.images import Images, as_image_list, grey_pixels, load_images, resize
from cxr_jax.data.decode.levels import BadImage
from cxr_jax.errors import UserError, suggestion
from cxr_jax.evaluation.calibration import softmax
from cxr_jax.models import create_model
from cxr_jax.models.activations import apply_with_activations, heat_maps, require
from cxr_jax.models.network import Normalisation
from cxr_jax.ops import plain_ops
from cxr_jax.runs.streaming import images_at_once, in_batches


@dataclasses.dataclass(frozen=True)
class Explanation:
    """Heat maps at the image's own size, from 0 to 1; high is important.

    `maps` has "gradcam" and, for attention models, "attention_gradcam" and the raw "attention".
    A Grad-CAM map is scaled to a peak of 1, or is all zero where nothing speaks for the class.
    """

    label: str
    probability: float
    image: np.ndarray
    maps: dict[str, np.ndarray]

    @property
    def empty(self) -> list[str]:
        return [name for name, heat in self.maps.items() if not heat.any()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.maps["gradcam"], dtype)


def enlarge(name: str, heat: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    large = np.array(Image.fromarray(heat).resize((shape[1], shape[0]), Image.Resampling.BILINEAR))
    return large / large.max() if name != "attention" and large.max() > 0 else large


def _raising(images: Iterable[np.ndarray | BadImage]) -> Iterator[np.ndarray]:
    for image in images:
        if isinstance(image, BadImage):
            raise image
        yield image


class Classifier:
    """`spec` is the model's entry in run.json or model.json."""

    def __init__(
        self,
        spec: dict[str, Any],
        variables: Any,
        temperature: float = 1.0,
        thresholds: dict[str, float] | None = None,
        dtype: str = "float32",
    ) -> None:
        self.thresholds = (
            thresholds or {}
        )  # for each class, the probability that gives the chosen sensitivity
        self.spec, self.temperature, self._dtype = spec, temperature, dtype
        self.classes: list[str] = list(spec["classes"])
        self.image_size: int = spec["image_size"]
        self.model = create_model(spec["name"], len(self.classes), head=spec["head"])
        self.variables = jax.tree.map(lambda leaf: jnp.asarray(leaf, dtype), variables)
        self._normalisation = Normalisation(spec["mean"], spec["std"])
        self._on_cpu = jax.default_backend() == "cpu"

    def _inputs(self, pixels: jax.Array) -> jax.Array:
        return self._normalisation.apply(pixels / 255).astype(self._dtype)

    @functools.cached_property
    def _forward(self) -> Callable[..., Any]:
        def forward(variables: Any, pixels: jax.Array) -> dict[str, jax.Array]:
            logits, seen = apply_with_activations(self.model, variables, self._inputs(pixels))
            return {
                "logits": logits,
                **{name: seen[name] for name in ("embedding",) if name in seen},
            }

        return jax.jit(forward)

    @functools.cached_property
    def _maps(self) -> Callable[..., Any]:
        return jax.jit(
            lambda variables, pixels, targets: heat_maps(
                self.model, variables, self._inputs(pixels), targets
            )
        )

    def outputs(self, pixels: Iterable[np.ndarray]) -> Iterator[dict[str, np.ndarray]]:
        """The "probabilities" and "embedding" of each image, which is uint8 at the model's size."""
        forward = functools.partial(self._forward, self.variables)
        for output in in_batches(
            forward, zip(pixels, strict=True), images_at_once(self.image_size)
        ):
            yield {**output, "probabilities": softmax(output["logits"], self.temperature)}

    def probabilities_from(self, summaries: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """As `outputs` gives them, for images whose pass through the backbone is already done."""
        classify = jax.jit(functools.partial(self.model.apply, train=False, method="classify"))
        head = functools.partial(classify, self.variables)
        for logits in in_batches(head, zip(summaries, strict=True), 64, smallest=64):
            yield softmax(logits, self.temperature)

    def coarse_maps(
        self,
        pixels: Iterable[np.ndarray],
        targets: Iterable[int] | None = None,
        variables: Any = None,
    ) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
        """Each image's logits and unscaled maps, for its class in `targets` or else the predicted one."""
        maps = functools.partial(self._maps, self.variables if variables is None else variables)
        examples = zip(pixels, itertools.repeat(-1) if targets is None else targets, strict=False)
        return in_batches(maps, examples, 2 if self._on_cpu else 16, smallest=2)

    @functools.cached_property
    def has_heat_maps(self) -> bool:
        images = jax.ShapeDtypeStruct((1, self.image_size, self.image_size, 3), self._dtype)
        with plain_ops():
            return (
                "features"
                in jax.eval_shape(
                    functools.partial(apply_with_activations, self.model), self.variables, images
                )[1]
            )

    def _outputs_of(self, images: Images) -> list[dict[str, np.ndarray]]:
        return list(self.outputs(_raising(load_images(as_image_list(images), self.image_size))))

    def predict(self, images: Images) -> np.ndarray:
        """Calibrated probabilities (n, classes) for one or several files or arrays."""
        return np.array([output["probabilities"] for output in self._outputs_of(images)]).reshape(
            -1, len(self.classes)
        )

    def features(self, images: Images) -> np.ndarray:
        """The activations (n, width) that the last layer reads."""
        return np.array([require(output, "embedding") for output in self._outputs_of(images)])

    def class_index(self, label: str | None) -> int:
        if label is not None and label not in self.classes:
            raise UserError(f"This model has no class {label!r}. {suggestion(label, self.classes)}")
        return -1 if label is None else self.classes.index(label)

    def explain(self, images: Images, label: str | None = None) -> list[Explanation]:
        """Heat maps for the class `label`, or else for each image's predicted class."""
        target = self.class_index(label)
        originals = [grey_pixels(image) for image in as_image_list(images)]
        results = self.coarse_maps(
            (resize(original, self.image_size) for original in originals), itertools.repeat(target)
        )
        explanations = []
        for original, (logits, maps) in zip(originals, results, strict=True):
            chosen = target if target >= 0 else int(logits.argmax())
            order = sorted(maps, key=lambda name: (name != "gradcam", name == "attention"))
            large = {name: enlarge(name, maps[name], original.shape) for name in order}
            probability = float(softmax(logits, self.temperature)[chosen])
            explanations.append(Explanation(self.classes[chosen], probability, original, large))
        return explanations
