"""The PyTorch twins of the nets in models/, with the same options and weight names."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass
class Net:
    module: nn.Module
    sample: tuple[int, ...]
    classes: int
    takes_ids: bool = False

    def batch(self, size: int) -> tuple[Tensor, Tensor]:
        """Random inputs and labels."""
        shape = (size, *self.sample)
        if self.takes_ids:
            return torch.randint(self.classes, shape), torch.randint(self.classes, shape)
        return torch.randn(shape), torch.randint(self.classes, (size,))


def _named(**modules: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(modules))


def _dense(widths: Sequence[int]) -> dict[str, nn.Module]:
    layers: dict[str, nn.Module] = {}
    for number, (before, after) in enumerate(pairwise(widths), 1):
        if layers:
            layers[f"fc{number}_relu"] = nn.ReLU(inplace=True)
        layers[f"fc{number}"] = nn.Linear(before, after)
    return layers


def mlp(features: int = 784, hidden: Sequence[int] = (512, 256), classes: int = 10) -> Net:
    return Net(_named(**_dense([features, *hidden, classes])), (features,), classes)


def lenet(
    channels: int = 1,
    size: int = 28,
    filters: Sequence[int] = (6, 16),
    hidden: Sequence[int] = (120, 84),
    classes: int = 10,
) -> Net:
    side = (size // 2 - 4) // 2
    module = _named(
        conv1=nn.Conv2d(channels, filters[0], 5, padding=2),
        pool1=nn.Sequential(nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        conv2=nn.Conv2d(filters[0], filters[1], 5),
        pool2=nn.Sequential(nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.Flatten()),
        **_dense([filters[1] * side * side, *hidden, classes]),
    )
    return Net(module, (channels, size, size), classes)


def _resnet_stage(before: int, after: int, stride: int) -> nn.Module:
    from torchvision.models.resnet import BasicBlock, conv1x1  # slow to import

    shortcut = nn.Sequential(conv1x1(before, after, stride), nn.BatchNorm2d(after))
    first = BasicBlock(before, after, stride, shortcut if stride > 1 else None)
    return nn.Sequential(first, BasicBlock(after, after))


def resnet18(form: str = "cifar", size: int = 0, classes: int = 0, width: int = 64) -> Net:
    large = form == "imagenet"
    size, classes = size or (224 if large else 32), classes or (1000 if large else 100)
    module = _named(
        conv1=nn.Conv2d(3, width, *((7, 2, 3) if large else (3, 1, 1)), bias=False),
        bn1=nn.BatchNorm2d(width),
        relu=nn.ReLU(inplace=True),
        maxpool=nn.MaxPool2d(3, 2, 1) if large else nn.Identity(),
        layer1=_resnet_stage(width, width, 1),
        layer2=_resnet_stage(width, 2 * width, 2),
        layer3=_resnet_stage(2 * width, 4 * width, 2),
        layer4=_resnet_stage(4 * width, 8 * width, 2),
        avgpool=nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        fc=nn.Linear(8 * width, classes),
    )
    return Net(module, (3, size, size), classes)


def mobilenet(size: int = 96, classes: int = 10, width: float = 1, dropout: float = 0.2) -> Net:
    from torchvision.models import MobileNetV2  # slow to import

    return Net(MobileNetV2(classes, width, dropout=dropout), (3, size, size), classes)


class _LastState(nn.Module):
    def __init__(self, features: int, units: int, classes: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(features, units, batch_first=True)
        self.fc = nn.Linear(units, classes)

    def forward(self, x: Tensor) -> Tensor:
        _, (hidden, _) = self.lstm(x)
        return self.fc(hidden[0])


def lstm(steps: int = 64, features: int = 64, units: int = 256, classes: int = 10) -> Net:
    return Net(_LastState(features, units, classes), (steps, features), classes)


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = _named(c_attn=nn.Linear(width, 3 * width), c_proj=nn.Linear(width, width))
        self.mlp = _named(
            c_fc=nn.Linear(width, 4 * width), gelu=nn.GELU(), c_proj=nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = self.attn.c_attn(self.ln_1(x)).chunk(3, -1)
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.attn.c_proj(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(self.ln_2(x))


class _Gpt(nn.Module):
    def __init__(self, vocab: int, context: int, width: int, heads: int, blocks: int) -> None:
        super().__init__()
        self.transformer = _named(
            wte=nn.Embedding(vocab, width),
            wpe=nn.Embedding(context, width),
            h=nn.Sequential(*(_Block(width, heads) for _ in range(blocks))),
            ln_f=nn.LayerNorm(width),
        )
        self.lm_head = nn.Linear(width, vocab, bias=False)

    def forward(self, ids: Tensor) -> Tensor:
        parts = self.transformer
        return self.lm_head(parts.ln_f(parts.h(parts.wte(ids) + parts.wpe.weight)))


def gpt(
    vocab: int = 256, context: int = 128, width: int = 256, heads: int = 4, blocks: int = 4
) -> Net:
    return Net(_Gpt(vocab, context, width, heads, blocks), (context,), vocab, takes_ids=True)


def build(name: str, options: dict[str, Any]) -> Net:
    nets = {net.__name__: net for net in (mlp, lenet, resnet18, mobilenet, lstm, gpt)}
    return nets[name](**options)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """With classes on the last axis, as Moonlet has them."""
    return functional.cross_entropy(logits.flatten(0, -2), labels.flatten())
