"""Each model's variable names and its logits on seeded weights, which stored runs depend on."""

import hashlib
import json
import zlib
from pathlib import Path

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

import cxr_jax
from tests.models.golden import golden_input

PINNED = Path(__file__).parent.parent / "fixtures" / "models.json"


def seeded_variable(name, shape):
    uniform = np.random.default_rng(zlib.crc32(name.encode())).random(shape, np.float32) * 2 - 1
    if name.endswith("kernel"):
        return uniform * np.float32(np.sqrt(4.5 / np.prod(shape[:-1])))
    return uniform * 0.1 + name.endswith(("scale", "var", "spread"))


def measure(name):
    model = cxr_jax.create_model(name, 3)
    image = golden_input()[:, :75, :75]
    tree = jax.eval_shape(lambda: model.init(jax.random.key(0), image, train=False))
    shapes = {key: leaf.shape for key, leaf in flatten_dict(tree, sep="/").items()}
    variables = {key: seeded_variable(key, shape) for key, shape in shapes.items()}
    apply = jax.jit(lambda variables, image: model.apply(variables, image, train=False))
    logits = apply(unflatten_dict(variables, sep="/"), image)
    names = json.dumps(shapes, sort_keys=True)
    return {
        "variables": len(shapes),
        "names_and_shapes": hashlib.sha256(names.encode()).hexdigest()[:16],
        "logits": logits[0].tolist(),
    }
