"""What the cache keeps of each view of an image, for each head of `best` and `quick`."""

import functools

import jax
import numpy as np

from cxr_jax import recipes
from cxr_jax.config import make_settings
from cxr_jax.models.registry import CHEST_HEAD, LUNG_HEAD
from cxr_jax.models.spec import ModelSpec, preprocessing_for
from cxr_jax.papers.formats import Table
from cxr_jax.tasks.single_label import SingleLabel


def _kilobytes(recipe: str, head: str) -> str:
    settings = make_settings(
        getattr(recipes, recipe)(), {"model.head": head, "data.focus": "lungs"}
    )
    preprocessing = preprocessing_for(settings.model, settings.data)
    model = ModelSpec.of(settings, SingleLabel(("a", "b")), preprocessing).build()
    image = jax.ShapeDtypeStruct((1, preprocessing.size, preprocessing.size, 3), np.float32)
    summarise = functools.partial(model.init_with_output, train=False, method="summarise")
    features, _ = jax.eval_shape(summarise, jax.random.key(0), image)
    return f"{features.size * features.dtype.itemsize / 1000:.1f}"


def table() -> Table:
    heads = (LUNG_HEAD, CHEST_HEAD)
    rows = [[recipe, *(_kilobytes(recipe, head) for head in heads)] for recipe in ("quick", "best")]
    return Table(["Cached features of a view, kB", *heads], rows)
