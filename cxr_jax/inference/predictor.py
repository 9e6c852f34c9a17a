"""A trained model with its preprocessing and calibration: images in, scores and maps out."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cxr_jax.config import source_options
from cxr_jax.data.decode import ImageLike, Images, as_image_list, grey_pixels, name_of
from cxr_jax.errors import BadImage, NotFrontal, UserError, suggestion
from cxr_jax.inference.batches import compiled, images_at_once, in_batches, on_each_device
from cxr_jax.inference.explanation import Explanation, leading
from cxr_jax.models.activations import apply_with_activations, heat_maps, maps_by_place, require
from cxr_jax.models.network import Variables
from cxr_jax.models.precision import check_precision, fastest_precision, in_precision
from cxr_jax.models.spec import ModelSpec
from cxr_jax.ops import plain_ops
from cxr_jax.parallel import map_images, ordered_map
from cxr_jax.preprocess.view import View
from cxr_jax.settings import FASTEST
from cxr_jax.tasks.calibration import Calibration

if TYPE_CHECKING:
    import pandas as pd

PREDICTED = -1  # as a heat map's target: the class that the stored decision names
_SUMMARIES_AT_ONCE = 64


class Output(NamedTuple):
    logits: np.ndarray  # before calibration
    probabilities: np.ndarray
    activations: dict[str, np.ndarray]  # "embedding", where the model names one


class Predictor:
    """What `cxr_jax.restore` returns."""

    def __init__(
        self,
        spec: ModelSpec,
        variables: Variables,
        calibration: Calibration | None = None,
        dtype: str | None = None,
    ) -> None:
        """`dtype` is the precision to compute in, by default that of the run's own results."""
        self.anyway = False  # whether to score pictures that seem to be no frontal chest films
        self.spec = spec
        self.calibration = calibration or Calibration()
        self.model = spec.build()
        self.variables = jax.tree.map(lambda leaf: jnp.asarray(leaf, "float32"), variables)
        self.precision = dtype or spec.precision
        if self.precision == FASTEST:
            self.precision = fastest_precision(self.model)
        check_precision(self.precision, self.model)
        self._rounded_from: list[jax.Array] = []
        self._last_rounded: Variables = {}

    @property
    def classes(self) -> list[str]:
        return list(self.spec.task.classes)

    @property
    def thresholds(self) -> dict[str, float]:
        """For each class, the probability that gave `report.sensitivity` on held-out images."""
        return self.calibration.thresholds

    def _inputs(self, views: jax.Array) -> jax.Array:
        return self.spec.preprocessing.model_input(views)

    @property
    def _rounded(self) -> Variables:
        """The variables in this precision. They are rounded again only once a caller changes them."""
        leaves = jax.tree.leaves(self.variables)
        if list(map(id, leaves)) != list(map(id, self._rounded_from)):
            self._last_rounded = in_precision(self.variables, self.precision)
            self._rounded_from = leaves
        return self._last_rounded

    def _risks(self, logits: np.ndarray) -> np.ndarray:
        return self.calibration.risks(self.spec.task, logits)

    @functools.cached_property
    def _forward(self) -> Callable[..., Any]:
        def forward(variables: Variables, views: jax.Array) -> Any:
            logits, seen = apply_with_activations(self.model, variables, self._inputs(views))
            return logits, {name: seen[name] for name in ("embedding",) if name in seen}

        return compiled(forward)

    @functools.cached_property
    def _maps(self) -> Callable[..., Any]:
        def maps(variables: Variables, views: jax.Array) -> Any:
            return heat_maps(self.model, variables, self._inputs(views))

        return compiled(maps)

    def outputs(self, views: Iterable[np.ndarray]) -> Iterator[Output]:
        """The model's output for each image that has been through its preprocessing's `view`."""
        forward = on_each_device(self._forward, self._rounded)
        size = images_at_once(self.model, self.spec.preprocessing.size)
        # Rounding magnifies the last digits in which batches of two sizes differ.
        smallest = 1 if self.precision == "float32" else size
        for logits, activations in in_batches(forward, zip(views, strict=True), size, smallest):
            yield Output(logits, self._risks(logits), activations)

    def logits_from(self, features: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """As `outputs` gives them, for images whose pass through the backbone is already done."""
        classify = functools.partial(self.model.apply, train=False, method="classify")
        head = functools.partial(compiled(classify), self.variables)
        examples = zip(features, strict=True)
        return in_batches(head, examples, _SUMMARIES_AT_ONCE, _SUMMARIES_AT_ONCE)

    def _checked_view(self, image: ImageLike, pixels: np.ndarray) -> View:
        view = self.spec.preprocessing.view(pixels)
        if view.problem and not self.anyway:
            raise NotFrontal(name_of(image), view.problem)
        return view

    def _view(self, image: ImageLike) -> np.ndarray:
        return self._checked_view(image, grey_pixels(image)).pixels

    def _outputs_of(self, images: Images) -> Iterator[Output]:
        return self.outputs(ordered_map(self._view, as_image_list(images)))

    def predict(self, images: Images) -> np.ndarray:
        """Calibrated probabilities (n, classes) for one or several files or arrays."""
        rows = [output.probabilities for output in self._outputs_of(images)]
        return np.array(rows).reshape(-1, len(self.classes))

    def predict_rows(
        self, images: Sequence[ImageLike], on_error: Callable[[int, BadImage], None]
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Each usable image's place and probabilities, as they come. `on_error` hears of the rest."""
        waiting: collections.deque[int] = collections.deque()

        def usable_views() -> Iterator[np.ndarray]:
            for row, view in enumerate(map_images(self._view, images)):
                if isinstance(view, BadImage):
                    on_error(row, view)
                else:
                    waiting.append(row)
                    yield view

        for output in self.outputs(usable_views()):
            yield waiting.popleft(), output.probabilities

    def predict_files(
        self, paths: Sequence[str], on_error: Callable[[BadImage], None]
    ) -> Iterator[tuple[str, np.ndarray]]:
        """As `predict_rows`, with each file's path in place of its number."""
        for row, probabilities in self.predict_rows(paths, lambda _, error: on_error(error)):
            yield paths[row], probabilities

    def score(
        self,
        data: Any,
        *,
        columns: Mapping[str, str] | None = None,
        keys: Mapping[str, Any] | None = None,
        skip_bad: bool = False,
    ) -> "pd.DataFrame":
        """A DataFrame, manifest, folder or list of images, with `prediction` and `p_<class>` added.

        A picture that the model refuses has none, and a `problem` that says why. So has an
        unreadable one with `skip_bad`; otherwise that is an error.
        """
        from cxr_jax.inference.tables import scored  # it brings pandas

        return scored(self, data, source_options(keys, columns), skip_bad=skip_bad)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return self.calibration.decide(self.spec.task, probabilities)

    def features(self, images: Images) -> np.ndarray:
        """The activations (n, width) that the last layer reads."""
        outputs = self._outputs_of(images)
        return np.array([require(output.activations, "embedding") for output in outputs])

    @functools.cached_property
    def _activation_names(self) -> set[str]:
        size = self.spec.preprocessing.size
        images = jax.ShapeDtypeStruct((1, size, size, 3), jnp.float32)
        apply = functools.partial(apply_with_activations, self.model)
        with plain_ops():
            _, activations = jax.eval_shape(apply, self.variables, images)
        return set(activations)

    @property
    def has_heat_maps(self) -> bool:
        return bool(self._activation_names & {"features", "evidence"})

    def class_index(self, label: str | None) -> int:
        if label is None:
            return PREDICTED
        if label not in self.classes:
            raise UserError(f"This model has no class {label!r}. {suggestion(label, self.classes)}")
        return self.classes.index(label)

    def _explanations(
        self, views: Iterable[View], variables: Variables | None = None
    ) -> Iterator[list[Explanation]]:
        """For each view, the heat maps of every class, from one pass through the backbone."""
        asked, again = itertools.tee(views)
        is_evidence = "evidence" in self._activation_names or maps_by_place(self.model)
        rounded = in_precision(variables, self.precision) if variables else self._rounded
        maps = functools.partial(self._maps, rounded)
        batch_size = 2 if jax.default_backend() == "cpu" else 16
        results = in_batches(maps, ((view.pixels,) for view in asked), batch_size, 2)
        for (logits, coarse), view in zip(results, again, strict=True):
            risks = self._risks(logits)
            (called,) = self.spec.task.membership(self.decide(risks[None]))
            yield [
                Explanation(
                    label=label,
                    probability=float(risks[index]),
                    image=view.pixels,
                    coarse={name: maps[..., index] for name, maps in coarse.items()},
                    map_back=view.map_back,
                    is_evidence=is_evidence,
                    called=bool(called[index]),
                )
                for index, label in enumerate(self.classes)
            ]

    def explain_views(
        self,
        views: Iterable[View],
        targets: Iterable[int] | None = None,
        variables: Variables | None = None,
    ) -> Iterator[Explanation]:
        """Heat maps of each view, for its class in `targets` or else for the predicted one."""
        targets = itertools.repeat(PREDICTED) if targets is None else targets
        for each, target in zip(self._explanations(views, variables), targets, strict=False):
            yield leading(each) if target == PREDICTED else each[target]

    def explain_all(self, images: Images) -> list[dict[str, Explanation]]:
        """For each image, the heat maps of every class or finding, by its name."""
        listed = as_image_list(images)
        originals = [grey_pixels(image) for image in listed]
        views = [self._checked_view(*pair) for pair in zip(listed, originals, strict=True)]
        return [
            {one.label: dataclasses.replace(one, image=original) for one in each}
            for each, original in zip(self._explanations(views), originals, strict=True)
        ]

    def explain(self, images: Images, label: str | None = None) -> list[Explanation]:
        """Heat maps for the class `label`, or else for each image's predicted class.

        Among findings, that is the called one of highest risk, or the likeliest if none is called.
        """
        self.class_index(label)  # a wrong one is refused before any work
        explained = self.explain_all(images)
        return [leading(each.values()) if label is None else each[label] for each in explained]
