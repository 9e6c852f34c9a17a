"""What a stage's steps read: the views of a set, or their features."""

import functools
import logging
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cxr_jax.data.dataset import Dataset
from cxr_jax.parallel import ordered_map
from cxr_jax.training.feature_table import FeatureTable

log = logging.getLogger(__name__)

# For each array of rows, those rows' inputs as (*rows.shape, ...).
type Feed = Callable[[Sequence[np.ndarray]], Iterator[np.ndarray]]


def view_feed(data: Dataset) -> Feed:
    """Through TFDS and tf.data or, on a host without TensorFlow, the same batches through threads."""
    try:
        from cxr_jax.data.tfds_view import Radiographs
    except ImportError as error:
        log.info("TensorFlow is unavailable (%s), so threads feed the images.", error)
        return functools.partial(ordered_map, data.read, ahead=4)
    return Radiographs(data).stream


def feature_feed(features: FeatureTable) -> Feed:
    return lambda batches: (features[rows] for rows in batches)
