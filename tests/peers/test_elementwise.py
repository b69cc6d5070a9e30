"""Elementwise functions, their dtypes and edge points, and the layouts that they pass through."""

import math
from functools import partial

import pytest
import torch
from harness import call, compare, run_lua, seeded
from torch import nn
from torch.nn import functional

CURVES = {
    **{f"x:{name}()": getattr(torch, name) for name in "neg abs square exp sin cos erf".split()},
    **{
        f"x:{name}()": getattr(functional, name)
        for name in "relu relu6 leaky_relu elu selu gelu silu mish softplus sigmoid tanh".split()
    },
    "x:hardswish()": functional.hardswish,
    "x:hardsigmoid()": functional.hardsigmoid,
    "x:swish()": functional.silu,
    "x:log_sigmoid()": functional.logsigmoid,
    "x:tanh_gelu()": partial(functional.gelu, approximate="tanh"),
    "x:sigmoid_gelu()": lambda x: x * torch.sigmoid(1.702 * x),
    "x:leaky_relu(0.2)": partial(functional.leaky_relu, negative_slope=0.2),
    "x:elu(0.5)": partial(functional.elu, alpha=0.5),
    "x:clamp(-1, 3)": lambda x: x.clamp(-1, 3),
    "x:clamp { max = 0 }": lambda x: x.clamp(max=0),
    "(x / 8):tan()": lambda x: (x / 8).tan(),
    **{
        f"(x + 8):{name}()": lambda x, name=name: getattr(x + 8, name)()
        for name in "sqrt rsqrt reciprocal log log1p".split()
    },
    **{
        f"x * x:{name}()": lambda x, name=name: x * getattr(x, name)()
        for name in "sign floor ceil round".split()
    },
    **{f"x ^ {n}": lambda x, n=n: x**n for n in (0, 1, 2, 3, 4)},
    **{f"(x + 8) ^ {n}": lambda x, n=n: (x + 8) ** n for n in (-2, -1, -0.5, 0.5, 1.7)},
    "2 ^ x": lambda x: 2**x,
    "x:maximum(0)": lambda x: x.maximum(torch.zeros(())),
    "x:minimum(1)": lambda x: x.minimum(torch.ones(())),
}

PAIRS = {
    "x + y": torch.add,
    "x - y": torch.sub,
    "x * y": torch.mul,
    "x / (y:abs() + 1)": lambda x, y: x / (y.abs() + 1),
    "(x:abs() + 1) ^ y": lambda x, y: (x.abs() + 1) ** y,
    "ml.mod(x, y:abs() + 1)": lambda x, y: x % (y.abs() + 1),
    "ml.maximum(x, y)": torch.maximum,
    "ml.minimum(x, y)": torch.minimum,
    "ml.swiglu(x, y)": lambda x, y: functional.silu(x) * y,
    "ml.where(x:gt(y), x, y * 2)": lambda x, y: torch.where(x > y, x, y * 2),
    "ml.add(x, y, x) * ml.mul(y, x, y)": lambda x, y: (x + y + x) * (y * x * y),
}

DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "i32": torch.int32,
    "i64": torch.int64,
    "u8": torch.uint8,
}


def function_of(body):
    return f"function(x, y) return {body} end"


@pytest.mark.parametrize("body", CURVES)
def test_curve_and_its_edge_points(body):
    edges = torch.tensor([-3, -1, 0, 0.5, 1, 3, 6])
    x = torch.cat([edges, torch.linspace(-6.9, 6.9, 62)]).reshape(3, 23)
    compare(function_of(body), CURVES[body], x, tolerance=1e-5)


@seeded(2)
@pytest.mark.parametrize("body", PAIRS)
def test_broadcasting(body, pick):
    shape = [pick.randint(2, 7) for _ in range(pick.randint(1, 3))]
    x, y = (torch.randn(3, *(pick.choice([1, size, size]) for size in shape)) for _ in range(2))
    compare(function_of(body), PAIRS[body], x, y)


def test_special_values():
    x = torch.tensor([math.nan, 0, 1e-20, -1e-20, 88, -88, 1e6, -1e6, math.inf, -math.inf])
    calls = ", ".join(f'["{body}"] = {body}' for body in CURVES)
    got = run_lua(f"local x = given.x return {{ y = {{ {calls} }} }}", x=x)["y"]
    for body, twin in CURVES.items():
        # PyTorch's own kernels disagree on gelu(inf).
        count = -2 if body == "x:gelu()" else len(x)
        expected = twin(x)[:count]
        torch.testing.assert_close(got[body][:count], expected, equal_nan=True, msg=body)


@pytest.mark.parametrize("name", "add mul div mod floor_div maximum lt eq".split())
def test_dtypes_promote(name):
    twin = getattr(torch, {"mod": "remainder", "floor_div": "floor_divide"}.get(name, name))
    values = {f"{key} vector": torch.tensor([7, 2, 5], dtype=t) for key, t in DTYPES.items()}
    values |= {f"{key} scalar": torch.tensor(2, dtype=t) for key, t in DTYPES.items()}
    source = f"""
        local results = {{}}
        for a, x in pairs(given.values) do
          for b, y in pairs(given.values) do results[a .. ", " .. b] = ml.{name}(x, y) end
        end
        return {{ results = results }}"""
    for pair, got in run_lua(source, values=values)["results"].items():
        expected = twin(*(values[key] for key in pair.split(", ")))
        expected = expected.byte() if expected.dtype == torch.bool else expected
        torch.testing.assert_close(got, expected, msg=pair)


@seeded(4)
def test_prelu(pick):
    shape = [pick.randint(2, 6) for _ in range(pick.randint(2, 4))]
    per_channel = pick.random() < 0.7
    twin = nn.PReLU(shape[1] if per_channel else 1)
    compare(call("nn.prelu", per_channel=per_channel), twin, torch.randn(shape).round(decimals=1))


@seeded(12)
def test_permuted_operands(pick):
    order = pick.choice([(0, 3, 1, 2), (0, 2, 3, 1), (0, 2, 1, 3)])
    other = pick.choice([order, (0, 1, 2, 3), (0, 3, 2, 1)])
    sizes = [pick.choice([1, 4, 4, 4]) for _ in range(3)]
    lua = [", ".join(str(axis + 1) for axis in axes) for axes in (order, other)]
    body = (
        f"(x:permute {{ {lua[0]} }} * y:permute {{ {lua[1]} }} + ml.tensor {{ 1, 2, 3, 4 }}):tanh()"
    )

    def twin(x, y):
        return (x.permute(order) * y.permute(other) + torch.tensor([1, 2, 3, 4])).tanh()

    compare(function_of(body), twin, torch.randn(2, 4, 4, 4), torch.randn(2, *sizes))


def test_a_chain_longer_than_one_pass():
    def twin(x, y):
        for i in range(1, 16):
            x = (x * (1 + 1 / i) + y).sin()
        return x

    source = "function(x, y) for i = 1, 15 do x = (x * (1 + 1 / i) + y):sin() end return x end"
    compare(source, twin, torch.randn(3, 11), torch.randn(3, 1))
