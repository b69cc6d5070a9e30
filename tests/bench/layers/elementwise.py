"""Activations, arithmetic, reductions and dropout."""

from collections.abc import Callable
from functools import partial

import torch
from layer_cases import layer
from timing import Case
from torch import Tensor, nn
from torch.nn import functional

SIZES = [(32, 100), (1024, 1024)]
IMAGES = (16, 64, 32, 32)

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "relu6": functional.relu6,
    "leaky_relu": functional.leaky_relu,
    "elu": functional.elu,
    "selu": functional.selu,
    "gelu": functional.gelu,
    "tanh_gelu": partial(functional.gelu, approximate="tanh"),
    "sigmoid_gelu": lambda x: x * torch.sigmoid(1.702 * x),
    "silu": functional.silu,
    "mish": functional.mish,
    "softplus": functional.softplus,
    "sigmoid": torch.sigmoid,
    "log_sigmoid": functional.logsigmoid,
    "tanh": torch.tanh,
    "hardswish": functional.hardswish,
    "hardsigmoid": functional.hardsigmoid,
    "softmax": partial(torch.softmax, dim=-1),
    "log_softmax": partial(torch.log_softmax, dim=-1),
}

OF_ONE: dict[str, Callable[[Tensor], Tensor]] = {
    "x:sum(2)": lambda x: x.sum(1),
    "x:max(2)": lambda x: x.amax(1),
    "x:std(2)": lambda x: x.std(1),
    "x:norm(2, 2)": lambda x: x.norm(dim=1),
    "x:logsumexp()": lambda x: x.logsumexp(-1),
    "x:cumsum()": lambda x: x.cumsum(-1),
    "(x:topk(5))": lambda x: x.topk(5).values,
    "x:abs() ^ 1.5": lambda x: x.abs() ** 1.5,
    "x:sin() * x:exp()": lambda x: x.sin() * x.exp(),
}

OF_TWO: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "x + y": torch.add,
    "x * y": torch.mul,
    "x / (y:square() + 1)": lambda x, y: x / (y.square() + 1),
    "ml.swiglu(x, y)": lambda x, y: functional.silu(x) * y,
    "ml.where(x:gt(0), x, y)": lambda x, y: torch.where(x > 0, x, y),
}


def formula(lua: str, twin: Callable[..., Tensor], *inputs: tuple[int, ...]) -> Case:
    return layer(lua, f"function(x, y) return {lua} end", lambda: twin, *inputs)


CASES = [
    *(formula(f"x:{name}()", twin, size) for name, twin in ACTIVATIONS.items() for size in SIZES),
    *(formula(lua, twin, size) for lua, twin in OF_ONE.items() for size in SIZES),
    *(formula(lua, twin, size, size) for lua, twin in OF_TWO.items() for size in SIZES),
    formula("x:mean { 3, 4 }", lambda x: x.mean((2, 3)), IMAGES),
    formula("x:softmax(2)", lambda x: x.softmax(1), IMAGES),
    formula("x:softmax(2)", lambda x: x.softmax(1), (32, 128, 256)),
    *(layer("dropout", "nn.dropout()", nn.Dropout, size) for size in SIZES),
    *(layer("prelu", "nn.prelu()", nn.PReLU, size) for size in SIZES),
    layer("prelu", "nn.prelu { per_channel = true }", lambda: nn.PReLU(IMAGES[1]), IMAGES),
    *(
        layer(
            "gaussian_noise", "nn.gaussian_noise()", lambda: lambda x: x + torch.randn_like(x), size
        )
        for size in SIZES
    ),
]
