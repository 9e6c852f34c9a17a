"""The most accurate recipe on validation data: quick, with a second trunk and more pixels."""

from ml_collections import ConfigDict

from cxr_jax.recipes import best


def get_config() -> ConfigDict:
    return best()
