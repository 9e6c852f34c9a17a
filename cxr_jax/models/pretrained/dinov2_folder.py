"""Any `transformers` checkpoint of DINOv2's architecture, in a folder or on Hugging Face."""

import dataclasses
import json
import re
from pathlib import Path
from typing import Any, Self

import numpy as np

from cxr_jax.errors import Unavailable, UserError
from cxr_jax.files import absolute
from cxr_jax.models.backbones.dinov2 import UNUSED_TENSORS, DINOv2
from cxr_jax.models.pretrained.fetching import causes_of
from cxr_jax.models.pretrained.porter import Flat, port, read_tensors

_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.safetensors)")

# Each field of `DINOv2` by its key in config.json, and what `transformers` takes when it is absent.
_CONFIG_KEYS = {
    "width": ("hidden_size", 768),
    "depth": ("num_hidden_layers", 12),
    "heads": ("num_attention_heads", 12),
    "patch_size": ("patch_size", 14),
    "mlp_ratio": ("mlp_ratio", 4),
    "epsilon": ("layer_norm_eps", 1e-6),
}
_FIXED_CONFIG = {"hidden_act": "gelu", "use_swiglu_ffn": False, "qkv_bias": True, "num_channels": 3}
_FOLDER_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not sound JSON ({error}). Fetch it again.") from error
    if not isinstance(settings, dict):
        raise UserError(f"{path} holds no settings. Fetch it again.")
    return settings


def _fields_of(path: Path) -> dict[str, Any]:
    """The fields of `DINOv2` that a config.json describes."""
    config = _read_settings(path)
    config.setdefault("model_type", None)
    for key, needed in {"model_type": "dinov2", **_FIXED_CONFIG}.items():
        if config.get(key, needed) != needed:
            raise UserError(
                f"{path} has {key} = {config[key]!r}, and this model needs {needed!r}. "
                "Set model.weights to a network that is built like facebook/dinov2-base."
            )
    fields = {field: config.get(key, default) for field, (key, default) in _CONFIG_KEYS.items()}
    fields["position_grid"] = config.get("image_size", 224) // fields["patch_size"]
    return fields


def _side_of(processor: dict[str, Any]) -> int:
    """The side of the pictures that an image processor gives."""
    cropped = processor.get("do_center_crop", True) and "crop_size" in processor
    size = processor["crop_size" if cropped else "size"]
    return min(size.values()) if isinstance(size, dict) else int(size)


def _channel_values(values: float | list[float]) -> tuple[float, ...]:
    return tuple(np.broadcast_to(np.array(values, float), 3).tolist())


@dataclasses.dataclass(frozen=True)
class DINOv2Folder:
    """A `transformers` checkpoint of this architecture, such as microsoft/rad-dino."""

    path: Path
    fields: dict[str, Any]  # of `DINOv2` or of a subclass: plain data, for a run to store
    size: int  # the side that its image processor gives, as a whole number of patches
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Reads the folder's settings, and leaves its tensors for `variables`."""
        if missing := [name for name in _FOLDER_FILES if not (path / name).is_file()]:
            raise UserError(
                f"{path} lacks {' and '.join(missing)}. Set model.weights to a folder "
                f"with {', '.join(_FOLDER_FILES)}."
            )
        processor = _read_settings(path / "preprocessor_config.json")
        if not processor.get("do_normalize", True):
            processor.update(image_mean=0, image_std=1)
        try:
            fields = _fields_of(path / "config.json")
            side = _side_of(processor)
            mean = _channel_values(processor["image_mean"])
            std = _channel_values(processor["image_std"])
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(
                f"The settings in {path} lack a size or a normalisation ({error!r}). "
                "Fetch config.json and preprocessor_config.json again."
            ) from error
        return cls(path, fields, side - side % fields["patch_size"], mean, std)

    def module(self) -> DINOv2:
        return DINOv2(**self.fields)

    def variables(self) -> Flat:
        """The folder's tensors as float32 variables of `module`, less any classifier on top."""
        file = self.path / "model.safetensors"
        stored = read_tensors(file, unused=("classifier.",))
        tensors = {name.removeprefix("dinov2."): tensor for name, tensor in stored.items()}
        for name in UNUSED_TENSORS:
            tensors.pop(name, None)
        return port(tensors, self.module(), file)


def is_repository(setting: str) -> bool:
    """Whether a value of `model.weights` has the form OWNER/NAME, and is no path here."""
    return bool(_REPOSITORY.fullmatch(setting)) and not Path(setting).exists()


def find_folder(setting: str) -> DINOv2Folder | None:
    """The checkpoint that a value of `model.weights` stands for, if it stands for one."""
    if not is_repository(setting):
        path = absolute(setting)
        return DINOv2Folder.read(path) if (path / "config.json").is_file() else None
    import huggingface_hub

    try:
        files = [huggingface_hub.hf_hub_download(setting, name) for name in _FOLDER_FILES]
    except Exception as error:  # the client lets its HTTP library's own errors through
        raise Unavailable(
            f"Cannot download {setting} ({causes_of(error)}). Set model.weights to a folder with "
            f"its {', '.join(_FOLDER_FILES)}."
        ) from error
    return DINOv2Folder.read(Path(files[0]).parent)
