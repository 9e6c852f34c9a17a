"""Every model by name: a backbone, a head, and the ImageNet weights that fit the backbone."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import flax.linen as nn

from cxr_jax.errors import UserError, suggestion
from cxr_jax.models.backbones.convnext import CONVNEXT_TINY, ConvNeXt
from cxr_jax.models.backbones.densenet import DenseNet
from cxr_jax.models.backbones.efficientnet import EfficientNetB0
from cxr_jax.models.backbones.googlenet import GoogLeNet
from cxr_jax.models.backbones.inception_resnet_v2 import InceptionResNetV2
from cxr_jax.models.backbones.inception_v3 import InceptionV3
from cxr_jax.models.backbones.mobilenet import MobileNet
from cxr_jax.models.backbones.pyramid import Pyramid
from cxr_jax.models.backbones.renet import POOLING_VARIANTS, RENET1, RENET2
from cxr_jax.models.backbones.resnet import ResNet
from cxr_jax.models.backbones.squeezenet import SqueezeNet
from cxr_jax.models.backbones.vgg import VGG, VGG16, VGG19
from cxr_jax.models.backbones.xception import Xception
from cxr_jax.models.heads import HEADS
from cxr_jax.models.network import Network


class Architecture(NamedTuple):
    backbone: Callable[[], nn.Module]
    weights: str | None  # the name of the whole ImageNet network that the backbone is drawn from
    head: str = "flatten"
    frozen: bool = False


_EARLY_RESNET = ("resnet18", partial(ResNet, (2, 2, 2), bottleneck=False))
_EARLY_CONVNEXT = ("convnext_tiny", partial(ConvNeXt, CONVNEXT_TINY[:2]))

ARCHITECTURES = {
    "attn_vgg16": Architecture(partial(VGG, VGG16[:4]), "vgg16", "attention"),
    "attn_vgg19": Architecture(partial(VGG, VGG19[:4]), "vgg19", "attention"),
    "attn_only_vgg16": Architecture(partial(VGG, VGG16[:4]), "vgg16", "attention_only"),
    "conv_only_vgg16": Architecture(partial(VGG, VGG16[:4]), "vgg16"),
    **{
        name + suffix: Architecture(partial(renet, pooling=pooling), "vgg16", "renet")
        for name, renet in (("renet1", RENET1), ("renet2", RENET2))
        for suffix, pooling in POOLING_VARIANTS.items()
    },
    "vgg16": Architecture(partial(VGG, VGG16), "vgg16"),
    "vgg19": Architecture(partial(VGG, VGG19), "vgg19"),
    "resnet18": Architecture(partial(ResNet, (2, 2, 2, 2), bottleneck=False), "resnet18"),
    "resnet50": Architecture(partial(ResNet, (3, 4, 6, 3), bottleneck=True), "resnet50"),
    "densenet121": Architecture(partial(DenseNet, (6, 12, 24, 16)), "densenet121"),
    "densenet201": Architecture(partial(DenseNet, (6, 12, 48, 32)), "densenet201"),
    "inception_v3": Architecture(InceptionV3, "inception_v3"),
    "inception_resnet_v2": Architecture(InceptionResNetV2, "inception_resnet_v2"),
    "mobilenet": Architecture(MobileNet, "mobilenet"),
    "efficientnet_b0": Architecture(EfficientNetB0, "efficientnet_b0", "flatten_light"),
    "xception": Architecture(Xception, "xception"),
    "googlenet": Architecture(GoogLeNet, "googlenet"),
    "squeezenet": Architecture(SqueezeNet, "squeezenet"),
    "convnext_tiny": Architecture(partial(ConvNeXt, CONVNEXT_TINY), "convnext_tiny", "pooled"),
    "pyramid_resnet": Architecture(partial(Pyramid, (_EARLY_RESNET,)), "resnet18", "statistics"),
    "pyramid_duo": Architecture(
        partial(Pyramid, (_EARLY_RESNET, _EARLY_CONVNEXT)), "resnet18", "statistics"
    ),
    "pyramid_wide": Architecture(
        partial(Pyramid, (_EARLY_RESNET, _EARLY_CONVNEXT), with_hidden=True), "resnet18", "waves"
    ),
    "coronet": Architecture(Xception, "xception"),
    "luz": Architecture(EfficientNetB0, "efficientnet_b0", "luz"),
    "ncovnet": Architecture(partial(VGG, VGG16), "vgg16", "ncovnet", frozen=True),
}

_user_backbones: dict[str, Architecture] = {}
_user_models: dict[str, Callable[[int], nn.Module]] = {}


def _claim(name: str) -> None:
    if name in ARCHITECTURES:
        raise UserError(f"{name} is a built-in model. Register yours under another name.")
    _user_backbones.pop(name, None)
    _user_models.pop(name, None)


def register_backbone(name: str, build: Callable[[], nn.Module], *, head: str = "pooled") -> None:
    """`build()` gives a module from `(images, *, train)` to a feature map. Any head fits on it."""
    _claim(name)
    _user_backbones[name] = Architecture(build, None, head)


def register_model(name: str, build: Callable[[int], nn.Module]) -> None:
    """`build(num_classes)` gives a whole module, from `(images, *, train)` to logits."""
    _claim(name)
    _user_models[name] = build


def find_architecture(name: str) -> Architecture | None:
    """None for a whole model that a user registered."""
    known = {**ARCHITECTURES, **_user_backbones, **dict.fromkeys(_user_models)}
    if name not in known:
        raise UserError(
            f"Unknown model {name!r} (model.name). {suggestion(name, known)} If it is your own, "
            "register it first, or pass the file that does with --plugin."
        )
    return known[name]


def create_model(
    name: str, num_classes: int, *, head: str = "default", freeze_backbone: bool = False
) -> nn.Module:
    """A plain Linen module. Call it with normalised NHWC images and the keyword `train`."""
    architecture = find_architecture(name)
    if architecture is None:
        if head != "default" or freeze_backbone:
            raise UserError(
                f"{name} is a whole model. Use register_backbone to choose a head or to freeze it."
            )
        return _user_models[name](num_classes)
    head = architecture.head if head == "default" else head
    if head not in HEADS:
        raise UserError(f"Unknown head {head!r} (model.head). {suggestion(head, HEADS)}")
    return Network(
        architecture.backbone(), HEADS[head](num_classes), freeze_backbone or architecture.frozen
    )
