"""For a laptop: a linear head on early stages of a frozen ResNet18."""

from ml_collections import ConfigDict

from cxr_jax.recipes import frozen_features


def get_config() -> ConfigDict:
    return frozen_features("pyramid_resnet", 256)
