"""The best recipe, for your own radiographs: add --config.data.source=FOLDER_OR_MANIFEST."""

from ml_collections import ConfigDict

from cxr_jax.config import make_config
from cxr_jax.recipes import best


def get_config() -> ConfigDict:
    return make_config(best(), {"data.source": ""})
