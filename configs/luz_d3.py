"""Paper 1, Table 7: Luz et al. on D3."""

from ml_collections import ConfigDict

from cxr_jax.recipes import paper1_comparison


def get_config() -> ConfigDict:
    return paper1_comparison("luz", "d3")
