"""`best`, and then the backbone learns too: for thousands of your own images, or a GPU."""

from ml_collections import ConfigDict

from cxr_jax.config import make_config
from cxr_jax.recipes import finetune


def get_config() -> ConfigDict:
    return make_config(finetune(), {"data.source": ""})
