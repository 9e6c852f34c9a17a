"""The model of `best` and `finetune` in PyTorch: timm's DINOv2 with fused attention, on the same tokens."""

import timm
import torch
from torch import nn
from torch.nn.functional import avg_pool2d

from scripts.benchmarks.worker import ADAPTER_RANK, CLASSES

_PATCH, _WIDTH, _KEPT_SHARE, PEAK_PATCHES = 14, 384, 0.625, 4
_READ_BLOCKS = (4, 6, 8, 12)


class _Adapted(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.layer = layer
        self.down = nn.Linear(layer.in_features, ADAPTER_RANK, bias=False)
        self.up = nn.Linear(ADAPTER_RANK, layer.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.layer(inputs) + self.up(self.down(inputs))


class LungModel(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.trunk = timm.create_model("vit_small_patch14_dinov2", img_size=size)
        self.trunk.requires_grad_(False)
        self.readings = nn.ModuleList(nn.Linear(_WIDTH, CLASSES) for _ in range(5))

    def add_adapters(self) -> None:
        for name, layer in list(self.trunk.blocks.named_modules()):
            if isinstance(layer, nn.Linear):
                self.trunk.blocks.set_submodule(name, _Adapted(layer))

    def levels(self, images: torch.Tensor) -> list[torch.Tensor]:
        shares = avg_pool2d((images[:, :1] > 0).float(), _PATCH).flatten(1)
        places = shares.topk(round(_KEPT_SHARE * shares.shape[1])).indices
        tokens = self.trunk._pos_embed(self.trunk.patch_embed(images))
        kept = tokens[:, 1:].take_along_dim(places[..., None], 1)
        tokens = torch.cat([tokens[:, :1], kept], 1)
        levels = []
        for number, block in enumerate(self.trunk.blocks, start=1):
            tokens = block(tokens)
            if number in _READ_BLOCKS:
                levels.append(self.trunk.norm(tokens[:, 1:]))
        return levels

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        levels = self.levels(images)
        peaks = [
            reading(level).topk(PEAK_PATCHES, 1).values.mean(1)
            for reading, level in zip(self.readings, levels, strict=False)
        ]
        return torch.stack([*peaks, self.readings[-1](levels[-1].mean(1))]).mean(0)
