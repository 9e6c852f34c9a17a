"""COVID-RENet-2 with strided convolutions for pools."""

from ml_collections import ConfigDict

from cxr_jax.recipes import paper2


def get_config() -> ConfigDict:
    return paper2("renet2_strided")
