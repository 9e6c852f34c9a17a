"""Paper 1, Table 6: attention-VGG19 on D3."""

from ml_collections import ConfigDict

from cxr_jax.recipes import paper1


def get_config() -> ConfigDict:
    return paper1("attn_vgg19", "d3")
