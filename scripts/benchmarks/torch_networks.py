"""Our models as a PyTorch user would write them, on timm's and torchvision's backbones."""

from typing import Any

import torch
from torch import nn

from scripts.benchmarks.worker import CLASSES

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
        from cxr_jax.pretrained import torch_models

        super().__init__()
        self.original = torch_models.original(name, pretrained=False)
        self.features: Any = torch_models.trunk(name, self.original)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.features(x)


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
    backbone = _vgg_like(name) if name in _VGG_DEPTHS else Trunk(_BACKBONE_OF.get(name, name))
    model = nn.Sequential(backbone, *_head(name), nn.LazyLinear(CLASSES))
    with torch.no_grad():
        model(torch.rand(2, 3, size, size))  # fixes the lazy layers' shapes
    return model
