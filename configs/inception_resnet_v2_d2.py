"""Paper 1, Table 6: Inception-ResNet-v2 on D2."""

from ml_collections import ConfigDict

from cxr_jax.recipes import paper1_comparison


def get_config() -> ConfigDict:
    return paper1_comparison("inception_resnet_v2", "d2")
