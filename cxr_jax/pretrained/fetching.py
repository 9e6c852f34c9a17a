"""Finding a backbone's weights: at the user's path, in weights/, in the cache, or on the hub."""

import hashlib
import logging
from pathlib import Path

from cxr_jax.errors import Unavailable
from cxr_jax.files import CHECKOUT, absolute, build_once, cache_folder
from cxr_jax.models import ARCHITECTURES
from cxr_jax.pretrained.catalog import CATALOG
from cxr_jax.pretrained.porter import Flat, port, read_tensors, write_tensors

log = logging.getLogger(__name__)

WEIGHTS_FOLDER = CHECKOUT / "weights"


def file_name(name: str) -> str:
    return f"{name}.safetensors"


def _how_to_supply(name: str) -> str:
    record = CATALOG[name]
    hub = (
        f"model.safetensors from huggingface.co/{record.hub_id}, or "
        if record.library == "timm"
        else ""
    )
    return (
        f"Supply {hub}the file weights/{file_name(name)} that `python scripts/port_weights.py {name}` "
        "writes on a host with a network, through --config.model.weights=PATH."
    )


def download(name: str) -> Path:
    record = CATALOG[name]
    if not record.revision:
        raise Unavailable(
            f"The ImageNet weights of {name} have no pinned download. {_how_to_supply(name)}"
        )
    import huggingface_hub

    log.info("Fetching the ImageNet weights %s.", record.hub_id)
    try:
        path = Path(
            huggingface_hub.hf_hub_download(
                record.hub_id, "model.safetensors", revision=record.revision
            )
        )
    except Exception as error:  # the client lets its HTTP library's own errors through
        raise Unavailable(
            f"Cannot download {record.hub_id} ({type(error).__name__}). {_how_to_supply(name)}"
        ) from error
    with path.open("rb") as stream:
        if hashlib.file_digest(stream, "sha256").hexdigest() != record.sha256:
            raise Unavailable(
                f"{path.resolve()} does not have the expected SHA-256. Delete it and try again."
            )
    return path


def read_ported(name: str, path: Path) -> Flat:
    return port(read_tensors(path, CATALOG[name].unused), ARCHITECTURES[name].backbone(), path)


def locate(name: str | None, setting: str) -> Path:
    """The file that `model.weights` means for the catalog's `name`."""
    if setting != "imagenet":
        path = absolute(setting)
        path = path / file_name(name) if name and path.is_dir() else path
        if not path.is_file():
            raise Unavailable(
                f"The weights file {path} does not exist. model.weights takes imagenet, none or a path."
            )
        return path
    if name is None:
        raise Unavailable(
            "Your own model has no ImageNet weights. Set model.weights to none or to a path."
        )
    if (offline := WEIGHTS_FOLDER / file_name(name)).is_file():
        return offline
    cached = cache_folder("weights") / f"{CATALOG[name].revision}-{file_name(name)}"
    return build_once(cached, lambda new: write_tensors(read_ported(name, download(name)), new))
