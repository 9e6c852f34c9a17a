"""A built-in model with its weights, for a training loop of one's own."""

import flax.linen as nn

from cxr_jax.config import make_settings
from cxr_jax.errors import UserError
from cxr_jax.files import PathLike
from cxr_jax.models.network import Variables
from cxr_jax.models.pretrained.fetching import PRETRAINED, RANDOM
from cxr_jax.models.pretrained.initial import initial_variables, is_trained_model
from cxr_jax.models.registry import DEFAULT_HEAD, LUNG_HEAD, find_architecture
from cxr_jax.models.spec import ModelSpec, preprocessing_for
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.runs.folder import RunFolder
from cxr_jax.settings import Settings
from cxr_jax.tasks.single_label import SingleLabel
from cxr_jax.workflows.ancestry import Ancestor, starting_weights


def _settings(name: str, image_size: int, focus: str | None) -> Settings:
    architecture = find_architecture(name)
    reads_lungs = architecture is not None and architecture.head == LUNG_HEAD
    focus = focus or ("lungs" if reads_lungs else "whole")
    return make_settings({"model.name": name, "data.image_size": image_size, "data.focus": focus})


def preprocessing_of(name: str, image_size: int, focus: str | None) -> Preprocessing:
    """What `pretrained_model` expects of its images, given the same arguments."""
    settings = _settings(name, image_size, focus)
    return preprocessing_for(settings.model, settings.data)


def pretrained_model(
    name: str,
    num_classes: int,
    *,
    head: str = DEFAULT_HEAD,
    weights: PathLike = PRETRAINED,
    image_size: int = 0,
    focus: str | None = None,
    seed: int = 0,
) -> tuple[nn.Module, Variables]:
    """A Linen module and its variables: the backbone's pretrained, and the head's drawn from `seed`.

    `model.apply(variables, images, train=False)` takes normalised NHWC images to logits.
    `weights` takes what `model.weights` takes, such as a run or an export.
    """
    if num_classes < 1:
        raise UserError(f"A model needs at least one class, not {num_classes}.")
    if weights not in (PRETRAINED, RANDOM) and is_trained_model(str(RunFolder(weights).path)):
        weights = RunFolder(weights).path  # a cross-validation's is its final model
    chosen = {"model.head": head, "model.weights": weights}
    settings = make_settings(_settings(name, image_size, focus), chosen)
    preprocessing = preprocessing_for(settings.model, settings.data)
    task = SingleLabel(tuple(f"class {number}" for number in range(num_classes)))
    spec = ModelSpec.of(settings, task, preprocessing)
    if ancestor := Ancestor.named_by(settings):
        spec = ancestor.shape(spec)
    model, pretrained = spec.build(), starting_weights(spec, settings)
    return model, initial_variables(model, preprocessing.size, seed, pretrained.variables)
