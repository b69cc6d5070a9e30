"""The `eager` group: single tensor calls on square matrices `a` and `b` and a vector `v`."""

from functools import partial

import torch
from timing import Case, Work, lua_side, race, torch_side

SIDES = (8, 1000)

# Name, Lua, Python.
CALLS = [
    ("add", "a + b", "a + b"),
    ("multiply by a row", "a * v", "a * v"),
    ("scale", "a * 2", "a * 2"),
    ("relu", "a:relu()", "a.relu()"),
    ("exp", "a:exp()", "a.exp()"),
    ("gelu", "a:gelu()", "functional.gelu(a)"),
    ("where", "ml.where(a:gt(b), a, b)", "torch.where(a > b, a, b)"),
    ("sum", "a:sum()", "a.sum()"),
    ("mean of columns", "a:mean(1)", "a.mean(0)"),
    ("argmax of rows", "a:argmax(2)", "a.argmax(1)"),
    ("softmax", "a:softmax(2)", "a.softmax(1)"),
    ("matmul", "a:matmul(b)", "a @ b"),
    ("linear", "ml.linear(a, b, v)", "functional.linear(a, b, v)"),
    ("add a transpose", "a + b:transpose(1, 2)", "a + b.T"),
    ("concat", "ml.concat({ a, b }, 2)", "torch.cat((a, b), 1)"),
    ("slice", "a:slice(1, 2, 5)", "a[1:5]"),
    ("one element", "a[2][3]", "a[1, 2].item()"),
    ("to f16", 'a:to "f16"', "a.half()"),
    ("randn", "ml.randn(a:shape())", "torch.randn(a.shape)"),
]


def _prepare(expression: str, side: int) -> Work:
    a, b, v = torch.randn(side, side), torch.randn(side, side), torch.randn(side)
    scope = {"torch": torch, "functional": torch.nn.functional, "a": a, "b": b, "v": v}
    return eval(f"lambda: {expression}", scope)


def _case(name: str, lua: str, python: str, side: int) -> Case:
    ours = lua_side(
        f"""local n = {side}
        local a, b, v = ml.randn {{ n, n }}, ml.randn {{ n, n }}, ml.randn {{ n }}
        return function() return {lua} end"""
    )
    theirs = torch_side(partial(_prepare, python, side))
    return Case(f"{name}, {side}×{side}", partial(race, ours, [theirs]))


def eager() -> list[Case]:
    return [_case(*call, side) for call in CALLS for side in SIDES]
