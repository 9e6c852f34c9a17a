"""The PyTorch originals of the backbones. Only the porter, benchmarks and golden outputs use them."""

from typing import Any

from cxr_jax.errors import Unavailable
from cxr_jax.models.registry import CATALOG


def original(name: str, pretrained: bool) -> Any:
    try:
        import timm
        import torchvision
    except ImportError as error:
        raise Unavailable(f"{name} needs PyTorch: pip install '.[torch]'") from error
    library, _, model = CATALOG[name].origin.partition("/")
    if library == "timm":
        return timm.create_model(model, pretrained=pretrained)
    # GoogLeNet's own input transform is our normalisation, and its auxiliary heads go unused.
    random = {"aux_logits": False, "init_weights": False} if name == "googlenet" else {}
    options = {"weights": "IMAGENET1K_V1"} if pretrained else random
    return torchvision.models.get_model(model, **options)


def trunk(name: str, model: Any) -> Any:
    """A function from NCHW images to the feature map that our backbone gives."""
    import torch

    if name == "googlenet":
        return torch.nn.Sequential(
            *[
                layer
                for key, layer in model.named_children()
                if key.startswith(("conv", "maxpool", "inception"))
            ]
        )
    return model.features if name == "squeezenet" else model.forward_features


def tensors(name: str, model: Any) -> dict[str, Any]:
    return {
        key: value.numpy()
        for key, value in model.state_dict().items()
        if not key.startswith(CATALOG[name].unused) and not key.endswith("num_batches_tracked")
    }
