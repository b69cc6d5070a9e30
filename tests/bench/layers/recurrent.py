from collections.abc import Iterator
from functools import partial

from layer_cases import layer
from timing import Case
from torch import Tensor, nn

SIZES = [(4, 10, 8, 16), (24, 50, 100, 200)]  # batch, steps, features, units


def outputs(twin: nn.Module, x: Tensor) -> Tensor:
    return twin(x)[0]


def step(twin: nn.Module, x: Tensor, h: Tensor) -> Tensor:
    return twin(x, (h, h))[0] if isinstance(twin, nn.LSTMCell) else twin(x, h)


def cases_of(kind: str, batch: int, steps: int, features: int, units: int) -> Iterator[Case]:
    whole = partial(getattr(nn, kind.upper()), features, units, batch_first=True)
    lua = f"nn.{kind} {{ units = {units}, sequences = true }}"
    yield layer(kind, lua, whole, (batch, steps, features), forward=outputs)
    cell = partial(getattr(nn, f"{kind.upper()}Cell"), features, units)
    states = "h, h" if kind == "lstm" else "h"
    lua = f"function(x, h) return (nn.{kind}_cell {{ units = {units} }}(x, {states})) end"
    yield layer(f"{kind}_cell", lua, cell, (batch, features), (batch, units), forward=step)


CASES = [
    case for kind in ("rnn", "lstm", "gru") for size in SIZES for case in cases_of(kind, *size)
]
