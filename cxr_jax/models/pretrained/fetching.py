"""Finding a backbone's weights: at the user's path, in weights/, in the cache, or on the hub."""

import functools
import logging
from pathlib import Path

import flax.linen as nn
import safetensors.numpy

from cxr_jax import cache
from cxr_jax.errors import Unavailable
from cxr_jax.files import CHECKOUT, absolute, file_hash
from cxr_jax.models.pretrained.porter import Flat, port, read_tensors
from cxr_jax.models.pretrained.weights import Weights, WeightsOrigin

log = logging.getLogger(__name__)

WEIGHTS_FOLDER = CHECKOUT / "weights"
PRETRAINED, RANDOM = "imagenet", "none"  # what `model.weights` takes besides a path
SUPPLIED = "a supplied file"


def _how_to_supply(weights: Weights) -> str:
    ways = []
    if weights.revision:
        ways.append(f"model.safetensors from huggingface.co/{weights.origin}")
    if (CHECKOUT / "scripts" / "port_weights.py").is_file() or not ways:
        ways.append(
            f"the file weights/{weights.file_name} that `python scripts/port_weights.py "
            f"{weights.name}` writes in a checkout of cxr-jax"
        )
    return f"Supply {', or '.join(ways)}, through --config.model.weights=PATH."


def causes_of(error: BaseException | None) -> str:
    """The first line of an error and of its root cause, which the hub's client hides."""
    lines = []
    while error:
        first_line = str(error).strip().partition("\n")[0]
        lines.append(f"{type(error).__name__}: {first_line[:200]}")
        error = error.__cause__
    return "; ".join(dict.fromkeys([lines[0], lines[-1]]))


def download(weights: Weights) -> Path:
    if not weights.revision:
        raise Unavailable(
            f"The ImageNet weights of {weights.name} are not on Hugging Face. "
            f"{_how_to_supply(weights)}"
        )
    import huggingface_hub

    log.info("Fetching the pretrained weights %s.", weights.origin)
    for again in (False, True):  # the hub's own cache may hold a damaged copy
        try:
            path = huggingface_hub.hf_hub_download(
                weights.origin, "model.safetensors", revision=weights.revision, force_download=again
            )
        except Exception as error:  # the client lets its HTTP library's own errors through
            raise Unavailable(
                f"Cannot download {weights.origin} ({causes_of(error)}). {_how_to_supply(weights)}"
            ) from error
        if not weights.sha256 or file_hash(path) == weights.sha256:
            return Path(path)
    raise Unavailable(
        f"The download of {weights.origin} does not have the expected SHA-256. "
        f"{_how_to_supply(weights)}"
    )


def read_ported(weights: Weights, path: Path) -> Flat:
    return port(read_tensors(path, weights.unused), weights.backbone(), path, weights.naming)


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise Unavailable(
            f"The weights file {path} does not exist. model.weights takes imagenet, none or a path."
        )
    return path


def _local_file(weights: Weights, setting: str) -> Path | None:
    if setting == PRETRAINED:
        offline = WEIGHTS_FOLDER / weights.file_name
        return offline if offline.is_file() else None
    path = absolute(setting)
    return _existing(path / weights.file_name if path.is_dir() else path)


def load_weights(weights: Weights, setting: str) -> tuple[Flat, WeightsOrigin]:
    """The variables of `weights.backbone` that the value of `model.weights` stands for."""
    if path := _local_file(weights, setting):
        origin = weights.origin if setting == PRETRAINED else SUPPLIED
        licence = weights.licence if setting == PRETRAINED else "unknown"
        return read_ported(weights, path), WeightsOrigin(
            weights.name, origin, licence, file_hash(path)
        )

    downloaded = functools.cache(functools.partial(download, weights))
    sha256, revision = weights.sha256, weights.revision
    if not sha256:
        # The hub's cache names the file's folder after its commit.
        sha256, revision = file_hash(downloaded()), downloaded().parent.name

    def fetch() -> bytes:
        return safetensors.numpy.save(read_ported(weights, downloaded()))

    content = cache.remember("weights", cache.make_key(weights.name, sha256), fetch)
    published = WeightsOrigin(weights.name, f"{weights.origin}@{revision}", weights.licence, sha256)
    return safetensors.numpy.load(content), published


def load_own_weights(name: str, module: nn.Module, setting: str) -> tuple[Flat, WeightsOrigin]:
    """As `load_weights`, for a module that a user registered."""
    if setting == PRETRAINED:
        raise Unavailable(
            "Your own model has no ImageNet weights. Set model.weights to none or to a path."
        )
    path = _existing(absolute(setting))
    origin = WeightsOrigin(name, SUPPLIED, "unknown", file_hash(path))
    return port(read_tensors(path), module, path), origin
