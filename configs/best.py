"""The default: the recipe that holds best at another hospital."""

from ml_collections import ConfigDict

from cxr_jax.recipes import best


def get_config() -> ConfigDict:
    return best()
