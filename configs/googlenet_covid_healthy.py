"""Paper 2, Table 4: GoogLeNet."""

from ml_collections import ConfigDict

from cxr_jax.recipes import paper2


def get_config() -> ConfigDict:
    return paper2("googlenet", head="pooled")
