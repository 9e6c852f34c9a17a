"""Paper 1, Table 7: CoroNet on D2."""

from ml_collections import ConfigDict

from cxr_jax.recipes import paper1_comparison


def get_config() -> ConfigDict:
    return paper1_comparison("coronet", "d2")
