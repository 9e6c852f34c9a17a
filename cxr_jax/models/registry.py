"""Every model by name: a backbone, a head, and the pretrained weights that fit the backbone."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import flax.linen as nn

from cxr_jax.errors import UserError, suggestion
from cxr_jax.models.backbones import (
    convnext,
    densenet,
    dinov2,
    efficientnet,
    googlenet,
    inception_resnet_v2,
    inception_v3,
    mobilenet,
    renet,
    resnet,
    squeezenet,
    vgg,
    xception,
)
from cxr_jax.models.backbones.lung_trunk import LungTrunk
from cxr_jax.models.backbones.pyramid import Pyramid
from cxr_jax.models.chest_head import ChestHead
from cxr_jax.models.heads import HEADS, Head
from cxr_jax.models.lung_head import LungHead
from cxr_jax.models.network import Network
from cxr_jax.models.pretrained.weights import IMAGENET, Weights
from cxr_jax.preprocess.preprocessing import Normalisation

DEFAULT_HEAD = "default"
LUNG_HEAD, CHEST_HEAD = "lung_patches", "chest_summary"
# They fit no other backbone.
_LUNG_TRUNK_HEADS: dict[str, Callable[[int], Head]] = {LUNG_HEAD: LungHead, CHEST_HEAD: ChestHead}


class Architecture(NamedTuple):
    backbone: Callable[[], nn.Module]
    trunks: Mapping[str, Weights]  # by the prefix of their variables inside the backbone
    head: str
    frozen: bool = False
    size: int = 224  # what data.image_size=0 stands for

    @property
    def normalisation(self) -> Normalisation:
        """The trunks of one backbone agree on it."""
        return next((weights.normalisation for weights in self.trunks.values()), IMAGENET)


def built_on(
    weights: Weights,
    head: str = "flatten",
    backbone: Callable[[], nn.Module] | None = None,
    *,
    frozen: bool = False,
) -> Architecture:
    """A head on the network that `weights` hold, or on a `backbone` that is made of its layers."""
    return Architecture(backbone or weights.backbone, {"": weights}, head, frozen)


def _on_lungs(weights: Weights, trunk: Callable[[], nn.Module]) -> Architecture:
    return built_on(weights, LUNG_HEAD, trunk)._replace(size=308)


def _pyramid(
    trunks: Mapping[Weights, Callable[..., nn.Module]], head: str, *, with_hidden: bool = False
) -> Architecture:
    named = tuple((weights.name, trunk) for weights, trunk in trunks.items())
    places = {f"{weights.name}/": weights for weights in trunks}
    return Architecture(partial(Pyramid, named, with_hidden), places, head)  # type: ignore[arg-type]


_FOUR_POOLS_OF_16 = partial(vgg.VGG, vgg.VGG16[:4])
_FOUR_POOLS_OF_19 = partial(vgg.VGG, vgg.VGG19[:4])
_EARLY_RESNET = {resnet.RESNET18_WEIGHTS: partial(resnet.ResNet, (2, 2, 2), bottleneck=False)}
_EARLY_CONVNEXT = {
    convnext.CONVNEXT_TINY_WEIGHTS: partial(convnext.ConvNeXt, convnext.CONVNEXT_TINY[:2])
}

ARCHITECTURES = {
    "attn_vgg16": built_on(vgg.VGG16_WEIGHTS, "attention", _FOUR_POOLS_OF_16),
    "attn_vgg19": built_on(vgg.VGG19_WEIGHTS, "attention", _FOUR_POOLS_OF_19),
    "attn_only_vgg16": built_on(vgg.VGG16_WEIGHTS, "attention_only", _FOUR_POOLS_OF_16),
    "conv_only_vgg16": built_on(vgg.VGG16_WEIGHTS, "flatten", _FOUR_POOLS_OF_16),
    **{
        name + suffix: built_on(vgg.VGG16_WEIGHTS, "renet", partial(network, pooling=pooling))
        for name, network in (("renet1", renet.RENET1), ("renet2", renet.RENET2))
        for suffix, pooling in renet.POOLING_VARIANTS.items()
    },
    "vgg16": built_on(vgg.VGG16_WEIGHTS),
    "vgg19": built_on(vgg.VGG19_WEIGHTS),
    "resnet18": built_on(resnet.RESNET18_WEIGHTS),
    "resnet50": built_on(resnet.RESNET50_WEIGHTS),
    "densenet121": built_on(densenet.DENSENET121_WEIGHTS),
    "densenet201": built_on(densenet.DENSENET201_WEIGHTS),
    "inception_v3": built_on(inception_v3.INCEPTION_V3_WEIGHTS),
    "inception_resnet_v2": built_on(inception_resnet_v2.INCEPTION_RESNET_V2_WEIGHTS),
    "mobilenet": built_on(mobilenet.MOBILENET_WEIGHTS),
    "efficientnet_b0": built_on(efficientnet.EFFICIENTNET_B0_WEIGHTS, "flatten_light"),
    "xception": built_on(xception.XCEPTION_WEIGHTS),
    "googlenet": built_on(googlenet.GOOGLENET_WEIGHTS),
    "squeezenet": built_on(squeezenet.SQUEEZENET_WEIGHTS),
    "convnext_tiny": built_on(convnext.CONVNEXT_TINY_WEIGHTS, "pooled"),
    "pyramid_resnet": _pyramid(_EARLY_RESNET, "statistics"),
    "pyramid_duo": _pyramid({**_EARLY_RESNET, **_EARLY_CONVNEXT}, "statistics"),
    "pyramid_wide": _pyramid({**_EARLY_RESNET, **_EARLY_CONVNEXT}, "waves", with_hidden=True),
    "dinov2_small": built_on(dinov2.DINOV2_SMALL_WEIGHTS, "pooled"),
    "dinov2_base": built_on(dinov2.DINOV2_BASE_WEIGHTS, "pooled"),
    "lung_dinov2_small": _on_lungs(dinov2.DINOV2_SMALL_WEIGHTS, LungTrunk),
    "lung_dinov2_base": _on_lungs(
        dinov2.DINOV2_BASE_WEIGHTS, partial(LungTrunk, **dinov2.DINOV2_BASE.keywords)
    ),
    "coronet": built_on(xception.XCEPTION_WEIGHTS),
    "luz": built_on(efficientnet.EFFICIENTNET_B0_WEIGHTS, "luz"),
    "ncovnet": built_on(vgg.VGG16_WEIGHTS, "ncovnet", frozen=True),
}

CATALOG = {
    weights.name: weights
    for architecture in ARCHITECTURES.values()
    for weights in architecture.trunks.values()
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
    _user_backbones[name] = Architecture(build, {}, head)


def register_model(name: str, build: Callable[[int], nn.Module]) -> None:
    """`build(num_classes)` gives a whole module, from `(images, *, train)` to logits."""
    _claim(name)
    _user_models[name] = build


def find_architecture(name: str) -> Architecture | None:
    """The architecture of this name, or None for a whole model that a user registered."""
    known = {**ARCHITECTURES, **_user_backbones, **dict.fromkeys(_user_models)}
    if name not in known:
        raise UserError(
            f"Unknown model {name!r} (model.name). {suggestion(name, known)} If it is your own, "
            "register it first, or pass the file that does with --plugin."
        )
    return known[name]


def create_model(
    name: str, num_classes: int, *, head: str = DEFAULT_HEAD, freeze_backbone: bool = False
) -> nn.Module:
    """A plain Linen module. Call it with normalised NHWC images and the keyword `train`."""
    architecture = find_architecture(name)
    if architecture is None:
        if head != DEFAULT_HEAD or freeze_backbone:
            raise UserError(
                f"{name} is a whole model. Use register_backbone to choose a head or to freeze it."
            )
        return _user_models[name](num_classes)
    if head == DEFAULT_HEAD:
        head = architecture.head
    heads = {**HEADS, **_LUNG_TRUNK_HEADS} if architecture.head == LUNG_HEAD else HEADS
    if head not in heads:
        raise UserError(f"Unknown head {head!r} (model.head). {suggestion(head, heads)}")
    frozen = freeze_backbone or architecture.frozen
    return Network(architecture.backbone(), heads[head](num_classes), frozen)
