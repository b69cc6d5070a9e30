from collections.abc import Callable
from functools import partial

import torch
from layer_cases import Ids, layer
from torch import Tensor, nn
from torch.nn import functional as F

Twin = Callable[..., Tensor]
IMAGES = [(32, 6, 28, 28), (32, 64, 32, 32)]
SEQUENCES = [(8, 32, 32), (16, 256, 256)]
VECTORS = [(16, 64), (256, 1024)]


def over_time(function: Twin) -> Twin:
    return lambda x: function(x.transpose(1, 2)).transpose(1, 2)


def angles(x: Tensor, width: int) -> Tensor:
    return torch.arange(x.shape[1])[:, None] / 10000 ** (torch.arange(0, width, 2) / width)


class Sinusoids(nn.Module):
    table: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.table is None:
            turn = angles(x, x.shape[2])
            self.table = torch.stack([turn.sin(), turn.cos()], -1).flatten(1)
        return x + self.table


class Rotary(nn.Module):
    waves: tuple[Tensor, Tensor] | None = None

    def forward(self, x: Tensor) -> Tensor:
        first, second = x.unflatten(-1, (4, -1)).chunk(2, -1)
        if self.waves is None:
            turn = angles(x, x.shape[2] // 4)[:, None]
            self.waves = turn.cos(), turn.sin()
        cos, sin = self.waves
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).flatten(2)


def random_flip(x: Tensor) -> Tensor:
    return torch.where(torch.rand(len(x), 1, 1, 1) < 0.5, x.flip(-1), x)


def translate(x: Tensor) -> Tensor:
    """One shift for the whole batch, which is less work than Moonlet's one for each sample."""
    return F.pad(x, (2, -2, -1, 1))


def centroid_scores(width: int) -> Twin:
    centroids = torch.randn(20, width)
    return lambda x: -torch.cdist(x, centroids)


def halves(x: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return first * second


TWINS: list[tuple[str, str, list[tuple[int, ...]], Callable[[], Twin]]] = [
    ("max_pool2d", "nn.max_pool2d { size = 2 }", IMAGES, partial(nn.MaxPool2d, 2)),
    (
        "max_pool2d 3/2",
        "nn.max_pool2d { size = 3, stride = 2, padding = 1 }",
        IMAGES,
        partial(nn.MaxPool2d, 3, 2, 1),
    ),
    ("avg_pool2d", "nn.avg_pool2d { size = 2 }", IMAGES, partial(nn.AvgPool2d, 2)),
    (
        "adaptive_avg_pool2d",
        "nn.adaptive_avg_pool2d { size = 5 }",
        IMAGES,
        partial(nn.AdaptiveAvgPool2d, 5),
    ),
    (
        "global_avg_pool2d",
        "nn.global_avg_pool2d()",
        IMAGES,
        lambda: lambda x: x.mean((2, 3)),
    ),
    (
        "global_max_pool2d",
        "nn.global_max_pool2d()",
        IMAGES,
        lambda: lambda x: F.adaptive_max_pool2d(x, 1).flatten(1),
    ),
    (
        "max_pool1d",
        "nn.max_pool1d { size = 2 }",
        SEQUENCES,
        lambda: over_time(nn.MaxPool1d(2)),
    ),
    (
        "avg_pool1d",
        "nn.avg_pool1d { size = 2 }",
        SEQUENCES,
        lambda: over_time(nn.AvgPool1d(2)),
    ),
    (
        "global_avg_pool1d",
        "nn.global_avg_pool1d()",
        SEQUENCES,
        lambda: lambda x: x.mean(1),
    ),
    (
        "global_max_pool1d",
        "nn.global_max_pool1d()",
        SEQUENCES,
        lambda: lambda x: x.max(1).values,
    ),
    (
        "upsample2d",
        "nn.upsample2d { scale = 2 }",
        IMAGES,
        partial(nn.Upsample, scale_factor=2),
    ),
    (
        "upsample2d bilinear",
        'nn.upsample2d { scale = 2, mode = "bilinear" }',
        IMAGES,
        partial(nn.Upsample, scale_factor=2, mode="bilinear"),
    ),
    (
        "channel_shuffle",
        "nn.channel_shuffle { groups = 2 }",
        IMAGES,
        partial(nn.ChannelShuffle, 2),
    ),
    ("flatten", "nn.flatten()", IMAGES, nn.Flatten),
    (
        "concat",
        "function(x) return ml.concat({ x, x }, 2) end",
        IMAGES,
        lambda: lambda x: torch.cat([x, x], 1),
    ),
    (
        "pad",
        "nn.pad { axis = 3, before = 1, after = 1 }",
        IMAGES,
        partial(nn.ZeroPad2d, (0, 0, 1, 1)),
    ),
    ("random_flip", "nn.random_flip()", IMAGES, lambda: random_flip),
    (
        "random_translate",
        "nn.random_translate { fraction = 0.1 }",
        IMAGES,
        lambda: translate,
    ),
    (
        "transpose",
        "nn.transpose()",
        SEQUENCES,
        lambda: lambda x: x.transpose(1, 2).contiguous(),
    ),
    (
        "split",
        "function(x) local a, b = x:split(-1, 2); return a * b end",
        SEQUENCES,
        lambda: halves,
    ),
    ("positional_encoding", "nn.positional_encoding()", SEQUENCES, Sinusoids),
    ("rotary_embedding", "nn.rotary_embedding { heads = 4 }", SEQUENCES, Rotary),
    ("l2_norm", "nn.l2_norm()", VECTORS, lambda: F.normalize),
]

CASES = [layer(name, lua, twin, shape) for name, lua, shapes, twin in TWINS for shape in shapes]
CASES += [
    layer(
        "embedding",
        f"nn.embedding {{ vocab = {vocab}, units = {units} }}",
        partial(nn.Embedding, vocab, units),
        Ids(vocab, shape),
    )
    for vocab, units, shape in [(256, 32, (8, 32)), (8192, 256, (16, 256))]
]
CASES += [
    layer(
        "gather",
        "function(x, ids) return x:gather(ids, 2) end",
        lambda: lambda x, ids: x.gather(1, ids),
        shape,
        Ids(shape[1], shape),
    )
    for shape in VECTORS
]
CASES += [
    layer(
        "centroid_knn, inference",
        "nn.centroid_knn { classes = 20 }",
        partial(centroid_scores, shape[1]),
        shape,
        train=False,
    )
    for shape in VECTORS
]
