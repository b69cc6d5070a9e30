"""The `layers` group. Each file in layers/ lists its cases:

    from layer_cases import Ids, layer, loss
    from torch import nn

    CASES = [
        layer("linear", "nn.linear { units = 10 }", lambda: nn.Linear(64, 10), (8, 64)),
        layer("embedding", "nn.embedding { vocab = 99, units = 8 }",
              lambda: nn.Embedding(99, 8), Ids(99, (4, 16))),
        layer("gated", "function(a, b) return a:silu() * b end",
              lambda: lambda a, b: nn.functional.silu(a) * b, (8, 64), (8, 64)),
        loss("l1", '"l1"', nn.functional.l1_loss, (8, 10), (8, 10)),
    ]

Both sides take the same training step: a learned offset is added to each float input so that its
gradient is needed, then come the layer, the mean squared error, the backward pass and plain SGD.
PyTorch is spared the error's value, which costs it more than many layers: it gets the gradient.
Inputs with four axes are images, which each side gets in the layout that it keeps between layers.
`run.py --quick layers/linear` times the cases with "linear" in their names.
"""

import runpy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from lua_source import Lua, to_lua
from timing import Case, Work, layouts, lua_side, race, torch_side
from torch import Tensor

RATE = 1e-6


class Ids(NamedTuple):
    """Integers from `low` up to but not including `high`."""

    high: int
    shape: tuple[int, ...]
    low: int = 0


Field = tuple[int, ...] | Ids


def _shape(field: Field) -> tuple[int, ...]:
    return field.shape if isinstance(field, Ids) else field


def _described(field: Field) -> dict[str, object]:
    return field._asdict() if isinstance(field, Ids) else {"shape": field}


def _random(field: Field, layout: torch.memory_format, draw: Callable[..., Tensor]) -> Tensor:
    if isinstance(field, Ids):
        return torch.randint(field.low, field.high, field.shape)
    return draw(field).contiguous(memory_format=layout) if len(field) == 4 else draw(field)


@dataclass
class _Step:
    twin: Callable[[], Callable[..., Any]]
    forward: Callable[..., Tensor]
    inputs: tuple[Field, ...]
    train: bool = True
    loss: Callable[..., Tensor] | None = None
    label: Field | None = None

    def prepare(self, layout: torch.memory_format) -> Work:
        twin, weights = self.twin(), []
        if isinstance(twin, torch.nn.Module):
            twin.to(memory_format=layout).train(self.train)
            weights = [weight for weight in twin.parameters() if weight.requires_grad]
        xs = [_random(field, layout, torch.randn) for field in self.inputs]
        forward = partial(self.forward, twin)
        if not self.train:
            return torch.inference_mode()(lambda: forward(*xs))
        label = _random(self.label, layout, torch.rand) if self.label else None
        label = torch.rand_like(forward(*xs)) if label is None else label
        offsets = [self._offset(x) for x in xs]
        weights += [offset for offset in offsets if offset is not None]

        rate = RATE if self.loss else 2 * RATE / label.numel()

        def step() -> None:
            moved = (
                x if offset is None else x + offset for x, offset in zip(xs, offsets, strict=True)
            )
            gradients = self._gradients(forward(*moved), label, weights)
            with torch.no_grad():
                torch._foreach_add_(weights, gradients, alpha=-rate)

        return step

    def _gradients(self, y: Tensor, label: Tensor, weights: list[Tensor]) -> tuple[Tensor, ...]:
        if self.loss:
            return torch.autograd.grad(self.loss(y, label), weights)
        return torch.autograd.grad(y, weights, y.detach() - label)

    @staticmethod
    def _offset(x: Tensor) -> Tensor | None:
        shape = (x.shape[1], 1, 1) if x.dim() == 4 else x.shape[-1:]
        return torch.zeros(shape, requires_grad=True) if x.is_floating_point() else None

    def case(self, name: str, **lua: object) -> Case:
        shape = _shape(self.inputs[0])
        lua |= {"inputs": [_described(field) for field in self.inputs], "train": self.train}
        ours = lua_side(f"return work.layer({to_lua(lua)}, {RATE})")
        theirs = [torch_side(partial(self.prepare, layout)) for layout in layouts(len(shape) - 1)]
        return Case(f"{name}, {'×'.join(map(str, shape))}", partial(race, ours, theirs))


def _call(twin: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    return twin(*inputs)


def layer(
    name: str,
    lua: str,
    twin: Callable[[], Callable[..., Any]],
    *inputs: Field,
    forward: Callable[..., Tensor] = _call,
    train: bool = True,
) -> Case:
    """`lua` is a layer or a function of symbols, and `twin()` a module or a function of tensors.

    `forward(twin, *inputs)` gives the output if a plain call does not. `train=False` times
    inference alone.
    """
    return _Step(twin, forward, inputs, train).case(name, build=Lua(lua), loss="mse")


def loss(name: str, lua: str, twin: Callable[..., Tensor], output: Field, label: Field) -> Case:
    """`lua` is what `compile` takes as `loss`. Float labels are between 0 and 1."""
    step = _Step(torch.nn.Identity, _call, (output,), loss=twin, label=label)
    return step.case(name, loss=Lua(lua), label=_described(label))


def layers() -> list[Case]:
    paths = sorted(Path(__file__).with_name("layers").glob("*.py"))
    return [case for path in paths for case in runpy.run_path(str(path))["CASES"]]
