"""Our models as a PyTorch user would write them, on timm's and torchvision's backbones."""

from typing import Any

import timm
import torch
from torch import nn
from torch.nn.functional import adaptive_avg_pool2d

from scripts.benchmarks.torch_lungs import LungModel
from scripts.benchmarks.worker import CLASSES, LUNG_MODEL, PYRAMID_SIZES

_WIDTHS = (64, 128, 256, 512, 512)
_VGG_DEPTHS = {
    "attn_vgg16": (2, 2, 3, 3),
    "attn_vgg19": (2, 2, 4, 4),
    "renet1": (2, 2, 2, 2),
    "renet2": (2, 2, 3, 3),
    "vgg16": (2, 2, 3, 3, 3),
    "ncovnet": (2, 2, 3, 3, 3),
}
_BACKBONE_OF = {"coronet": "xception", "luz": "efficientnet_b0"}


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([x, self.conv(torch.stack([x.mean(1), x.amax(1)], 1)).sigmoid()], 1)


class Trunk(nn.Module):
    def __init__(self, name: str) -> None:
        from scripts import torch_models

        super().__init__()
        self.original = torch_models.original(name, pretrained=False)
        self.features: Any = torch_models.trunk(name, self.original)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.features(x)


class Pyramid(nn.Module):
    """A pyramid, with its head's statistics and waves."""

    def __init__(self, wide: bool) -> None:
        super().__init__()
        resnet = Trunk("resnet18").original
        stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool)
        self.trunks = nn.ModuleList(
            [nn.Sequential(stem, resnet.layer1, resnet.layer2, resnet.layer3)]
        )
        self.wide, self.maps = wide, list[torch.Tensor]()
        if wide:
            convnext = Trunk("convnext_tiny").original
            self.trunks.append(nn.Sequential(convnext.stem, *convnext.stages[:2]))
            for block in (block for stage in convnext.stages[:2] for block in stage.blocks):
                block.mlp.act.register_forward_hook(self._keep_means)

    def _keep_means(self, _layer: nn.Module, _inputs: Any, hidden: torch.Tensor) -> None:
        self.maps.append(adaptive_avg_pool2d(hidden.permute(0, 3, 1, 2), 12))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        self.maps = []
        for stem, *stages in self.trunks:
            x = stem(images)
            for stage in stages:
                x = stage(x)
                mean = adaptive_avg_pool2d(x, 12)
                variance = adaptive_avg_pool2d(x * x, 12) - mean * mean
                self.maps += [mean, variance.clamp(min=1e-6).sqrt()]
        x = torch.cat(self.maps, 1)
        overall = [x.mean((2, 3))] if self.wide else [x.mean((2, 3)), x.std((2, 3))]
        z = torch.cat([adaptive_avg_pool2d(x, 3).flatten(1), *overall], 1)
        z = z * (z.abs() + 1e-3).rsqrt()
        return torch.cat([z.sin(), z.cos()], 1)


def _vgg_like(name: str) -> nn.Module:
    region_edge = [nn.AvgPool2d(2), nn.MaxPool2d(2), nn.AvgPool2d(3), nn.MaxPool2d(3)]
    layers: list[nn.Module] = []
    channels = 3
    for block, depth in enumerate(_VGG_DEPTHS[name]):
        for _ in range(depth):
            conv = nn.Conv2d(channels, _WIDTHS[block], 3, padding=1)
            nn.init.kaiming_normal_(conv.weight)
            channels = _WIDTHS[block]
            layers += [
                conv,
                *([nn.BatchNorm2d(channels)] if name == "renet1" else []),
                nn.ReLU(inplace=True),
            ]
        layers.append(region_edge[block] if name.startswith("renet") else nn.MaxPool2d(2))
    return nn.Sequential(*layers).requires_grad_(name != "ncovnet")


def _head(name: str) -> list[nn.Module]:
    if name.startswith("renet"):
        return [
            nn.Flatten(),
            nn.LazyLinear(1000),
            nn.ReLU(),
            nn.Dropout(),
            nn.LazyLinear(64),
            nn.ReLU(),
            nn.Dropout(0.2),
        ]
    if name == "luz":
        wide = [nn.Dropout(0.7), nn.LazyLinear(512), nn.LazyBatchNorm1d(), nn.SiLU()]
        narrow = [nn.Dropout(), nn.LazyLinear(128), nn.LazyBatchNorm1d(), nn.SiLU()]
        return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.LazyBatchNorm1d(), *wide, *narrow]
    first = (
        [Attention()] if name.startswith("attn") else [nn.AvgPool2d(4)] if name == "ncovnet" else []
    )
    return [*first, nn.Flatten(), nn.Dropout(), nn.LazyLinear(256), nn.ReLU()]


def build(name: str, size: int) -> nn.Module:
    if name == LUNG_MODEL:
        return LungModel(size)
    if name == "dinov2_small":
        return timm.create_model("vit_small_patch14_dinov2", img_size=size, num_classes=CLASSES)
    if name in PYRAMID_SIZES:
        layers: list[nn.Module] = [Pyramid(wide=name == "pyramid_wide")]
    elif name in _VGG_DEPTHS:
        layers = [_vgg_like(name), *_head(name)]
    else:
        layers = [Trunk(_BACKBONE_OF.get(name, name)), *_head(name)]
    model = nn.Sequential(*layers, nn.LazyLinear(CLASSES))
    with torch.no_grad():
        model(torch.rand(2, 3, size, size))  # fixes the lazy layers' shapes
    return model
