"""Attention-VGG16 on small synthetic phantoms, from scratch, so that nothing is downloaded."""

from ml_collections import ConfigDict

from cxr_jax.config import make_config
from cxr_jax.recipes import gentle


def get_config() -> ConfigDict:
    return make_config(
        gentle(),
        {
            "data": {"source": "phantom", "image_size": 64},
            "model.weights": "none",
            "train.epochs": 10,
        },
    )
