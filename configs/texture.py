"""The record on the papers' sets, from textures of the whole image. It fails at other hospitals."""

from ml_collections import ConfigDict

from cxr_jax.recipes import texture


def get_config() -> ConfigDict:
    return texture()
