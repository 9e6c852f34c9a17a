"""Paper 1, Table 11: the attention map alone."""

from ml_collections import ConfigDict

from cxr_jax.recipes import paper1


def get_config() -> ConfigDict:
    return paper1("attn_only_vgg16", "d1")
