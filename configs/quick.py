"""For a laptop: the cheapest recipe that holds at another hospital."""

from ml_collections import ConfigDict

from cxr_jax.recipes import quick


def get_config() -> ConfigDict:
    return quick()
