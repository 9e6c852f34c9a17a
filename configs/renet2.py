"""Paper 2, Tables 2 to 4: COVID-RENet-2."""

from ml_collections import ConfigDict

from cxr_jax.recipes import paper2


def get_config() -> ConfigDict:
    return paper2("renet2")
