"""Compares Moonlet with PyTorch. A layer's test is a few lines:

    from harness import call, compare, seeded

    @seeded(6)
    def test_linear(pick):  # a random.Random; torch is seeded too
        width, units, bias = pick.randint(1, 40), pick.randint(1, 40), pick.random() < 0.5
        twin = torch.nn.Linear(width, units, bias)
        compare(call("nn.linear", units=units, bias=bias), twin, torch.randn(5, width))

`compare` covers the outputs in inference, the loss, the gradients of all weights and float inputs,
and the weights and statistics after ten optimizer steps. For anything else there are `run_lua` and
`assert_close`. Keep shapes tiny. The program under test is $MOONLET, or else build/moonlet.
"""

import copy
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pytest
import torch
from lua_source import MOONLET, Lua, call, to_lua
from safetensors.torch import load_file, save_file
from torch import Tensor
from zoo import cross_entropy

HERE = Path(__file__).parent
TOLERANCE = 1e-4
# A gradient that is zero in theory holds only rounding errors, so small tensors are judged against
# this share of their group's norm.
NOISE_FLOOR = 0.02
# How many times PyTorch's own fp32 error a deep net may be off by.
SPREAD_FACTOR = 2
# That error comes mostly from a few values that round to the other side of a relu's kink, which one
# run may be spared. So it is the worst of several, on inputs that differ in their last bits.
SPREAD_RUNS, JITTER = 6, 1e-6

Tensors = dict[str, Tensor]
Groups = dict[str, Tensors]


class Pair(NamedTuple):
    """The same thing on both sides: Lua source, and a Python callable."""

    lua: str
    torch: Callable[..., Any]


def _summed_mse(*fields: Tensor) -> Tensor:
    half = len(fields) // 2
    return sum(map(torch.nn.functional.mse_loss, fields[:half], fields[half:]))


MSE = Pair('"mse"', _summed_mse)
CROSS_ENTROPY = Pair('"cross_entropy"', cross_entropy)
# Adam turns the noise in a gradient that is zero in theory into whole steps, unless eps is large.
MOMENTUM = Pair(
    call("ml.optim.sgd", lr=0.02, momentum=0.5),
    lambda weights: torch.optim.SGD(weights, lr=0.02, momentum=0.5),
)


def seeded(count: int) -> pytest.MarkDecorator:
    """Runs a test `count` times, each with its own seed behind the `pick` fixture."""
    return pytest.mark.parametrize("pick", range(count), indirect=True)


def run_lua(source: str, **given: Tensor | Tensors) -> dict[str, Any]:
    """Runs Lua source that sees `ml`, `nn` and the table `given`, and gives what it returns.

    Both are tables of tensors and of tables of tensors. Returned numbers become tensors.
    """
    flat: Tensors = {}
    for group, value in given.items():
        members = value if isinstance(value, dict) else {"": value}
        for name, tensor in members.items():
            flat[f"{group}/{name}"] = tensor.detach().clone(memory_format=torch.contiguous_format)
    with tempfile.TemporaryDirectory() as folder:
        given_path, result_path = Path(folder, "given.safetensors"), Path(folder, "got.safetensors")
        save_file(flat, given_path)
        command = [MOONLET, HERE / "exchange.lua", given_path, result_path]
        done = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
        if done.returncode:
            pytest.fail(f"moonlet ended with {done.returncode}: {done.stderr}\n{source}", False)
        results: dict[str, Any] = {}
        for key, tensor in load_file(result_path).items():
            group, name = key.split("/", 1)
            results[group] = {**results.get(group, {}), name: tensor} if name else tensor
    return results


def relative_error(got: Tensor, expected: Tensor, floor: float = 0) -> float:
    expected = expected.detach().double()
    return float((got.double() - expected).norm()) / max(float(expected.norm()), floor, 1e-30)


def assert_close(
    got: Tensor | Tensors, expected: Tensor | Tensors, tolerance: float = TOLERANCE, what: str = ""
) -> None:
    """Compares tensors, or dicts of them, by relative L2 error."""
    if not isinstance(expected, dict):
        got, expected = {"": got}, {"": expected}
    assert sorted(got) == sorted(expected), f"{what}: the names differ"
    for name, tensor in expected.items():
        assert got[name].shape == tensor.shape, f"{what} {name}: the shapes differ"
    errors = _errors(got, expected)
    wrong = [f"{name} by {error:.2g}" for name, error in errors.items() if not error <= tolerance]
    assert not wrong, f"{what} off (allowed: {tolerance:.2g}): {', '.join(wrong)}"


def _errors(got: Tensors, expected: Tensors) -> dict[str, float]:
    floor = (
        NOISE_FLOOR * sum(float(t.detach().double().norm()) ** 2 for t in expected.values()) ** 0.5
    )
    return {name: relative_error(got[name], tensor, floor) for name, tensor in expected.items()}


def state_of(module: torch.nn.Module) -> Tensors:
    """A copy of the float entries of the state dict."""
    return {k: v.clone() for k, v in module.state_dict().items() if v.is_floating_point()}


def _numbered(tensors: Sequence[Tensor]) -> Tensors:
    return {str(position): tensor for position, tensor in enumerate(tensors, 1)}


def _as_list(value: Tensor | Sequence[Tensor]) -> list[Tensor]:
    return [value] if isinstance(value, Tensor) else list(value)


def _cast(tensors: Sequence[Tensor], dtype: torch.dtype) -> list[Tensor]:
    return [t.detach().to(dtype) if t.is_floating_point() else t for t in tensors]


def _vary_constants(module: torch.nn.Module) -> None:
    """Weights that start as all ones or all zeros would hide mistakes."""
    for tensor in module.state_dict().values():
        if tensor.is_floating_point() and tensor.numel() and tensor.min() == tensor.max():
            tensor += 0.3 * torch.rand_like(tensor)


@dataclass
class _Twin:
    """PyTorch's side of a comparison. Its results mirror those of compare.lua."""

    module: torch.nn.Module
    forward: Callable[..., Any]
    inputs: list[Tensor]
    labels: list[Tensor]
    probes: Tensors
    open_axes: Sequence[int]
    loss: Pair
    optimizer: Pair
    steps: int

    def results(self, dtype: torch.dtype, train: bool) -> Groups:
        module, inputs = copy.deepcopy(self.module).to(dtype), _cast(self.inputs, dtype)
        with torch.no_grad():
            results = {"outputs": _numbered(_as_list(self.forward(module.eval(), *inputs)))}
        if train:
            results |= self._gradients(copy.deepcopy(module).train(), dtype)
        if "gradients" in results and self.steps:
            optimizer = self.optimizer.torch([w for w in module.parameters() if w.requires_grad])
            for _ in range(self.steps):
                module.zero_grad()
                self._loss(module.train(), inputs, dtype).backward()
                optimizer.step()
            results["trained"] = state_of(module)
        return results

    def jittered(self) -> "_Twin":
        inputs = [
            x * (1 + JITTER * torch.randn(x.shape)) if x.is_floating_point() else x
            for x in self.inputs
        ]
        return replace(self, inputs=inputs)

    def _loss(self, module: torch.nn.Module, inputs: list[Tensor], dtype: torch.dtype) -> Tensor:
        outputs = _as_list(self.forward(module, *inputs))
        return self.loss.torch(*outputs, *_cast(self.labels, dtype))

    def _gradients(self, module: torch.nn.Module, dtype: torch.dtype) -> Groups:
        inputs = _numbered(_cast(self.inputs, dtype))
        for name in self.probes:
            inputs[name].requires_grad_()
        loss = self._loss(module, list(inputs.values()), dtype)
        loss.backward()
        groups = {
            "loss": {"value": loss.detach().reshape(1)},
            "gradients": {k: w.grad for k, w in module.named_parameters() if w.grad is not None},
            "input_gradients": {k: self._project(inputs[k], p) for k, p in self.probes.items()},
        }
        return {name: group for name, group in groups.items() if group}

    def _project(self, x: Tensor, probe: Tensor) -> Tensor:
        axes = [0, *(axis - 1 for axis in self.open_axes if axis <= x.dim())]
        return (x.grad * probe).sum(axes, keepdim=True)


def compare(
    build: str,
    twin: Callable[..., Any],
    *inputs: Tensor,
    forward: Callable[..., Any] | None = None,
    labels: Tensor | Sequence[Tensor] | None = None,
    loss: Pair = MSE,
    optimizer: Pair = MOMENTUM,
    sample_weights: Tensor | None = None,
    settings: dict[str, object] | None = None,
    constant: Sequence[int] = (),
    open_axes: Sequence[int] = (),
    train: bool = True,
    steps: int = 10,
    tolerance: float = TOLERANCE,
    deep: bool = False,
) -> None:
    """Fails unless Moonlet's fp32 results match PyTorch's in float64.

    build: a Lua expression for what to call on the inputs' symbols: a layer, a model, or
        `function(x, y) ... end`. Its weights are named as in the twin, perhaps after one prefix.
    twin: a module, or a plain function if there are no weights.
    inputs: f32 or integer tensors, batch first.
    forward: `forward(twin, *inputs)` gives the output or outputs, if `twin(*inputs)` does not.
    labels: by default, random ones in the shape of each output.
    loss: its Python side takes the outputs, then the labels, and applies any `sample_weights`.
    optimizer: its Python side takes the weights.
    settings: further options of `model:compile`.
    constant: the float inputs that have no gradient, such as masks, counted from 1.
    open_axes: the axes to declare as -1 in every input that has them; the batch is axis 1.
    train: False compares inference alone.
    deep: widens the tolerance to twice PyTorch's own fp32 error.
    """
    is_module = isinstance(twin, torch.nn.Module)
    module = twin if is_module else torch.nn.Module()
    forward = forward or (lambda m, *xs: (m if is_module else twin)(*xs))
    _vary_constants(module)
    if labels is None:
        outputs = _as_list(forward(copy.deepcopy(module).eval(), *inputs))
        labels = [torch.randn(output.shape) for output in outputs]
    probes = {
        name: torch.randn(x.shape)
        for name, x in _numbered(inputs).items()
        if x.is_floating_point() and int(name) not in constant
    }
    peer = _Twin(
        module, forward, list(inputs), _as_list(labels), probes, open_axes, loss, optimizer, steps
    )
    expected = peer.results(torch.float64, train)
    case = {
        "build": Lua(build),
        "loss": Lua(loss.lua),
        "new_optimizer": Lua(f"function() return {optimizer.lua} end"),
        "settings": settings or {},
        "open_axes": dict.fromkeys(open_axes, True),
        "steps": steps,
        "wanted": dict.fromkeys(expected, True),
    }
    got = run_lua(
        f"return dofile({to_lua(str(HERE / 'compare.lua'))})(given, {to_lua(case)})",
        state=state_of(module),
        inputs=_numbered(inputs),
        labels=_numbered(peer.labels),
        probes=probes,
        sample_weights={} if sample_weights is None else sample_weights,
    )
    runs = [peer.jittered().results(torch.float32, train) for _ in range(SPREAD_RUNS * deep)]
    for group, tensors in expected.items():
        spread = max((max(_errors(run[group], tensors).values()) for run in runs), default=0)
        allowed = max(tolerance, SPREAD_FACTOR * spread)
        assert_close(got.get(group, {}), tensors, allowed, f"{build}: {group}")
