"""Paper 2, Tables 2 and 3: ResNet18."""

from ml_collections import ConfigDict

from cxr_jax.recipes import paper2


def get_config() -> ConfigDict:
    return paper2("resnet18", head="pooled")
