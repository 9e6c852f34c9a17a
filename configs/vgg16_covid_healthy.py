"""Paper 2, Tables 2 and 3: VGG16."""

from ml_collections import ConfigDict

from cxr_jax.recipes import paper2


def get_config() -> ConfigDict:
    return paper2("vgg16", head="pooled")
