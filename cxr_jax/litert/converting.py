"""Converting the networks to LiteRT through TensorFlow, and checking that they answer as before."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import tensorflow as tf
from jax.experimental import jax2tf

from cxr_jax.data.sources.phantom import make_phantom
from cxr_jax.errors import UserError
from cxr_jax.inference.predictor import Predictor
from cxr_jax.litert.predictor import Network
from cxr_jax.ops import plain_ops
from cxr_jax.preprocess import lung_net
from cxr_jax.preprocess.lung_input import SIDE, mirrored_pair
from cxr_jax.preprocess.lungs import shrink

_TOLERANCE = 2e-3  # of a logit, or of the largest one where that passes 1
_REMEDY = "Export it without --litert, and use cxr-jax predict."


def convert_model(predictor: Predictor) -> bytes:
    """A LiteRT model from one view, uint8 (1, size, size), to its logits before calibration."""
    preprocessing = predictor.spec.preprocessing

    def logits_of(views: jax.Array) -> Any:
        inputs = preprocessing.model_input(views)
        return predictor.model.apply(predictor.variables, inputs, train=False)

    views = preprocessing.view(_trial_picture()).pixels[None]
    exact = Predictor(predictor.spec, predictor.variables, dtype="float32")
    (output,) = exact.outputs(views)
    return convert(logits_of, views, [output.logits[None]])


def convert_lung_finder() -> bytes:
    """A LiteRT model that serves as a `LungNetwork`."""
    network = functools.partial(lung_net.apply_network, lung_net.stored_variables())
    pair = mirrored_pair(shrink(_trial_picture(), SIDE))
    return convert(network, pair, lung_net.run_in_jax(pair))


def convert(
    function: Callable[[jax.Array], Any], example: np.ndarray, expected: Sequence[np.ndarray]
) -> bytes:
    """`function` as a LiteRT model for inputs like `example`, to which it must answer `expected`."""
    try:
        content = _flatbuffer(function, example)
        outputs = Network(content)(example)
    except MemoryError:
        raise
    except Exception as error:  # JAX, the converter and the interpreter each have their own kinds
        raise UserError(f"LiteRT cannot run this model ({_cause(error)}). {_REMEDY}") from error
    if not all(map(_agrees, outputs, expected)):
        raise UserError(f"This model gives other scores in LiteRT than in JAX. {_REMEDY}")
    return content


def _trial_picture() -> np.ndarray:
    return make_phantom("focal", 0, 0).image


def _flatbuffer(function: Callable[[jax.Array], Any], example: np.ndarray) -> bytes:
    in_tensorflow = tf.function(
        jax2tf.convert(function, with_gradient=False, native_serialization_platforms=["cpu"]),
        input_signature=[tf.TensorSpec(example.shape, example.dtype)],
        autograph=False,
    )
    with plain_ops():
        graph = in_tensorflow.get_concrete_function()
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph], in_tensorflow)
    # Otherwise TensorFlow repacks the weights unaligned, and LiteRT warns of that at each start.
    converter._experimental_use_buffer_offset = True
    return converter.convert()


def _agrees(output: np.ndarray, expected: np.ndarray) -> bool:
    allowed = _TOLERANCE * max(1, np.abs(expected).max())
    return output.shape == expected.shape and bool(np.abs(output - expected).max() <= allowed)


def _cause(error: Exception) -> str:
    """One line of the message. The converter's goes on to list the whole network."""
    message = str(error).strip() or type(error).__name__
    complaint = re.search(r"error: (.+)", message)
    line = complaint[1] if complaint else message.splitlines()[0]
    return line.rstrip(". ")
