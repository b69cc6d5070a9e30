import pytest
import torch
from harness import assert_close, call, compare, run_lua, seeded
from torch.nn import functional

MATMUL_SHAPES = [
    ((5,), (5,)),
    ((5,), (5, 3)),
    ((4, 5), (5,)),
    ((19, 33), (33, 21)),
    ((2, 4, 5), (5,)),
    ((5,), (2, 5, 3)),
    ((2, 4, 5), (5, 3)),
    ((4, 5), (3, 5, 2)),
    ((2, 1, 4, 5), (3, 5, 6)),
    ((5, 40, 50), (5, 50, 60)),
    ((3, 0), (0, 2)),
]


class Weighted(torch.nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.w = torch.nn.Parameter(torch.randn(shape) / 3)


class Lora(torch.nn.Linear):
    def __init__(self, width, units, rank, alpha):
        super().__init__(width, units)
        self.requires_grad_(False)
        self.lora_A = torch.nn.Linear(width, rank, bias=False)
        self.lora_B = torch.nn.Linear(rank, units, bias=False)
        self.scale = alpha / rank

    def forward(self, x):
        return super().forward(x) + self.scale * self.lora_B(self.lora_A(x))


@seeded(8)
def test_linear(pick):
    width, units, bias = pick.randint(1, 70), pick.randint(1, 70), pick.random() < 0.7
    activation = pick.choice(["none", "relu", "tanh"])
    activate = getattr(torch, activation, torch.clone)
    leading = [pick.randint(1, 7) for _ in range(pick.randint(1, 3))]
    compare(
        call("nn.linear", units=units, bias=bias, activation=activation),
        torch.nn.Linear(width, units, bias),
        torch.randn(*leading, width),
        forward=lambda twin, x: activate(twin(x)),
    )


@seeded(3)
def test_lora(pick):
    width, units, rank = pick.randint(2, 40), pick.randint(2, 40), pick.randint(1, 8)
    alpha = pick.choice([None, 1.5, 8])
    compare(
        call("nn.linear", units=units, lora={"rank": rank, "alpha": alpha}),
        Lora(width, units, rank, alpha or rank),
        torch.randn(3, 4, width),
    )


def test_matmul_of_tensors():
    left = {str(i): torch.randn(x) for i, (x, _) in enumerate(MATMUL_SHAPES)}
    right = {str(i): torch.randn(y) for i, (_, y) in enumerate(MATMUL_SHAPES)}
    source = """
        local products = {}
        for name, x in pairs(given.left) do products[name] = x:matmul(given.right[name]) end
        return { products = products }
    """
    for name, got in run_lua(source, left=left, right=right)["products"].items():
        assert_close(got, left[name] @ right[name], what=str(MATMUL_SHAPES[int(name)]))


@pytest.mark.parametrize("swap_x", [False, True])
@pytest.mark.parametrize("swap_y", [False, True])
def test_matmul_of_transposed_inputs(swap_x, swap_y):
    lua_x, lua_y = (":transpose(-1, -2)" if swap else "" for swap in (swap_x, swap_y))
    x, y = torch.randn(3, 2, 7, 9), torch.randn(3, 1, 9, 5)
    compare(
        f"function(x, y) return x{lua_x}:matmul(y{lua_y}) end",
        lambda x, y: (x.mT if swap_x else x) @ (y.mT if swap_y else y),
        x.mT if swap_x else x,
        y.mT if swap_y else y,
    )


@pytest.mark.parametrize(
    ("shape", "lua", "twin"),
    [
        ((6, 5), "x:matmul(w)", lambda x, w: x @ w),
        ((5, 6), "x:matmul(w:transpose(1, 2))", lambda x, w: x @ w.T),
        ((4, 5), "x:transpose(2, 3):matmul(w)", lambda x, w: x.mT @ w),
        ((5, 4), "w:matmul(x)", lambda x, w: w @ x),
        ((4, 5), "w:transpose(1, 2):matmul(x)", lambda x, w: w.T @ x),
        (
            (6,),
            "(x:matmul(w) + w:slice(1, 1, 4)):relu()",
            lambda x, w: (x @ w + w[:4]).relu(),
        ),
        ((4,), "w:matmul(x)", lambda x, w: w @ x),
        (
            (6, 6),
            "ml.linear(x, w, w:sum(1))",
            lambda x, w: functional.linear(x, w, w.sum(0)),
        ),
    ],
)
def test_matmul_with_a_weight(shape, lua, twin):
    sizes = ", ".join(map(str, shape))
    build = f"""nn.define {{ name = "weighted", forward = function(self, x)
        local w = self:weight("w", {{ {sizes} }})
        return {lua}
    end }} {{}}"""
    compare(build, Weighted(shape), torch.randn(3, 4, 6), forward=lambda m, x: twin(x, m.w))
