"""COVID-RENet-1 with only average pools."""

from ml_collections import ConfigDict

from cxr_jax.recipes import paper2


def get_config() -> ConfigDict:
    return paper2("renet1_average")
