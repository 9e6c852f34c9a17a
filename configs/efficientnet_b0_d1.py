"""Paper 1, Table 6: EfficientNet-B0 on D1."""

from ml_collections import ConfigDict

from cxr_jax.recipes import paper1_comparison


def get_config() -> ConfigDict:
    return paper1_comparison("efficientnet_b0", "d1")
