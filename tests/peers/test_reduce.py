"""Functions along axes, also behind a permute, which they let sink."""

import math

import pytest
import torch
from harness import compare, run_lua, seeded
from lua_source import to_lua

OVER_AXES = {
    "sum": torch.sum,
    "mean": torch.mean,
    "max": torch.amax,
    "min": torch.amin,
    "var": torch.var,
    "std": torch.std,
}

ALONG_AXIS = {
    "softmax(%d)": torch.softmax,
    "log_softmax(%d)": torch.log_softmax,
    "logsumexp(%d)": torch.logsumexp,
    "cumsum(%d)": torch.cumsum,
    "topk(2, %d)": lambda x, axis: x.topk(2, axis).values,
    "topk(2, %d, false)": lambda x, axis: x.topk(2, axis, largest=False).values,
    **{
        f"norm({lua}, %d)": lambda x, axis, p=p: torch.linalg.vector_norm(x, p, axis)
        for lua, p in {"1": 1, "2": 2, "3": 3, "math.huge": math.inf}.items()
    },
}


def compare_permuted(pick, method, twin, x):
    order = [0, *pick.sample(range(1, x.dim()), x.dim() - 1)]
    permuted = f"x:permute {to_lua([axis + 1 for axis in order])}"
    compare(f"function(x) return ({permuted}:{method}) end", lambda x: twin(x.permute(order)), x)


def random_input(pick):
    return torch.randn([pick.randint(2, 9) for _ in range(pick.randint(3, 5))])


@seeded(4)
@pytest.mark.parametrize("name", OVER_AXES)
def test_over_axes(name, pick):
    x = random_input(pick).round(decimals=1)  # with ties
    axes, keep = pick.sample(range(1, x.dim()), pick.randint(1, x.dim() - 1)), pick.random() < 0.5
    method = f"{name}({to_lua([axis + 1 for axis in axes])}, {to_lua(keep)})"
    compare_permuted(pick, method, lambda x: OVER_AXES[name](x, axes, keepdim=keep), x)


@seeded(2)
@pytest.mark.parametrize("method", ALONG_AXIS)
def test_along_axis(method, pick):
    x = random_input(pick)
    axis = pick.randrange(1, x.dim())
    compare_permuted(pick, method % (axis + 1), lambda x: ALONG_AXIS[method](x, axis), x)


def test_over_the_batch_and_an_open_axis():
    compare(
        "function(x) return (x - x:mean { 1, 2 }) / x:std(2, true) end",
        lambda x: (x - x.mean((0, 1))) / x.std(1, keepdim=True),
        torch.randn(4, 7, 3),
        open_axes=[2],
    )


def test_norm_and_deviation_of_zeros_have_no_slope():
    x = torch.randn(3, 2, 5) * torch.tensor([[0], [1]])
    compare(
        "function(x) return x:norm(2, 3) + x:norm(3, 3) + x:std(3) end",
        lambda x: x.norm(2, 2) + x.norm(3, 2) + x.std(2),
        x,
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int32, torch.uint8])
def test_ids_and_dtypes(dtype):
    torch.manual_seed(0)
    x = torch.randint(0, 60, (5, 37, 3)).to(dtype)
    expected = {
        "x:argmax()": x.argmax(),
        "x:argmax(2)": x.argmax(1),
        "x:argmin(1, true)": x.argmin(0, keepdim=True),
        "x:sum { 1, 3 }": x.sum((0, 2)),
        "x:max { 1, 3 }": x.amax((0, 2)),
        "x:min()": x.min(),
        "x:cumsum(2)": x.cumsum(1),
        "(x:topk(4, 2))": x.topk(4, 1).values,
        "(select(2, x:topk(4, 2)))": x.argsort(dim=1, descending=True, stable=True)[:, :4],
    }
    calls = ", ".join(f'["{body}"] = {body}' for body in expected)
    got = run_lua(f"local x = given.x return {{ y = {{ {calls} }} }}", x=x)["y"]
    torch.testing.assert_close(got, expected)
