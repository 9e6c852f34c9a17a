"""The record of a set of pretrained weights. Each one stands beside its backbone."""

import dataclasses
from collections.abc import Callable

import flax.linen as nn

from cxr_jax.preprocess.preprocessing import Normalisation

type Naming = Callable[[str], str]

IMAGENET = Normalisation()
CENTRED = Normalisation((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))

_TORCH_LEAVES = {
    "kernel": "weight",
    "scale": "weight",
    "mean": "running_mean",
    "var": "running_var",
}


def torch_name(key: str) -> str:
    """PyTorch's name for the variable "collection/layer/leaf"."""
    _, *layer, leaf = key.split("/")
    return ".".join([*layer, _TORCH_LEAVES.get(leaf, leaf)])


@dataclasses.dataclass(frozen=True)
class Weights:
    name: str  # also that of its ported file
    backbone: Callable[[], nn.Module]  # the whole network that the file holds, less its classifier
    origin: str  # a Hugging Face repository, or "torchvision/MODEL"
    licence: str
    unused: tuple[str, ...]  # prefixes of the file's tensors that the backbone has no place for
    normalisation: Normalisation = IMAGENET
    naming: Naming = torch_name  # the file's name for each variable
    revision: str | None = None  # None where Hugging Face does not hold them as safetensors
    sha256: str | None = None  # None with the revision "main", whose file may change

    @property
    def file_name(self) -> str:
        return f"{self.name}.safetensors"


@dataclasses.dataclass(frozen=True)
class WeightsOrigin:
    """What a run stores of the weights that it started from."""

    name: str
    origin: str
    licence: str
    sha256: str  # of the published file, or of the one that was supplied
