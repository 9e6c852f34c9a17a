"""Checks every backbone against timm or torchvision, and stores small outputs for the tests.

Run it as `python -m scripts.make_golden`, with the `torch` extra. Each backbone is compared in
full, on seeded weights and on the pinned ImageNet ones.
"""

import json

import jax
import numpy as np
import torch
from flax.traverse_util import unflatten_dict

from cxr_jax.files import Json
from cxr_jax.models.pretrained.fetching import download
from cxr_jax.models.pretrained.porter import port, read_tensors
from cxr_jax.models.registry import CATALOG
from scripts import torch_models
from tests.models.golden import GOLDEN, digest, golden_input, seeded_tensor


def compare(name: str) -> Json:
    model = torch_models.original(name, pretrained=False).eval()
    shapes = {key: value.shape for key, value in torch_models.tensors(name, model).items()}
    weights = {"seeded": {key: seeded_tensor(key, shape) for key, shape in shapes.items()}}
    if CATALOG[name].revision:
        weights["imagenet"] = read_tensors(download(CATALOG[name]), CATALOG[name].unused)
    backbone, images = CATALOG[name].backbone(), golden_input()
    apply = jax.jit(lambda variables: backbone.apply(variables, images, train=False))
    golden = {}
    for kind, tensors in weights.items():
        model.load_state_dict(
            {key: torch.tensor(value) for key, value in tensors.items()}, strict=False
        )
        with torch.no_grad():
            theirs = torch_models.trunk(name, model)(torch.tensor(images).permute(0, 3, 1, 2))
        theirs = theirs.permute(0, 2, 3, 1).numpy()
        ours = apply(unflatten_dict(port(tensors, backbone, name), sep="/"))
        error = np.abs(ours - theirs).max() / np.abs(theirs).max()
        print(f"{name:20} {kind:9} relative error {error:.1e}", flush=True)
        if not error < 1e-4:
            raise SystemExit(f"{name} differs from its original.")
        golden[kind] = digest(theirs)
    return golden


if __name__ == "__main__":
    names = [name for name in CATALOG if "dinov2" not in name]  # see make_dinov2_golden.py
    lines = [f"{json.dumps(name)}: {json.dumps(compare(name))}" for name in names]
    GOLDEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")
