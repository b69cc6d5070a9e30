import pytest
import torch
from harness import call, compare, seeded
from lua_source import to_lua
from torch import nn
from torch.nn import functional
from torch_attention import MixtureOfLogistics, attend


def draw_mask(pick, kind, batch, heads, queries, keys):
    shape = (batch, pick.choice([1, heads]), pick.choice([1, queries]), keys)
    return {
        "none": [],
        "added": [torch.randn(shape)],
        "kept": [(torch.rand(shape) < 0.6).to(torch.uint8)],
        "lengths": [torch.randint(keys + 1, (batch,))],
    }[kind]


@seeded(3)
@pytest.mark.parametrize("mask", ["none", "added", "kept", "lengths"])
def test_attention(pick, mask):
    batch, kv_heads = pick.randint(1, 3), pick.randint(1, 3)
    heads = kv_heads * pick.randint(1, 3)
    queries, keys = (pick.choice([pick.randint(2, 20), pick.randint(120, 150)]) for _ in range(2))
    key_width, value_width = pick.randint(1, 20), pick.randint(1, 20)
    options = {"heads": heads, "kv_heads": kv_heads, "causal": pick.random() < 0.5}
    options |= pick.choice([{}, {"scale": 0.4}])
    compare(
        call("nn.attention", **options),
        lambda *inputs: attend(*inputs, **options),
        torch.randn(batch, queries, heads * key_width),
        torch.randn(batch, keys, kv_heads * key_width),
        torch.randn(batch, keys, kv_heads * value_width),
        *draw_mask(pick, mask, batch, heads, queries, keys),
    )


@seeded(1)
@pytest.mark.parametrize(
    "cuts",
    [((0, 8), (8, 12), (12, 18)), ((4, 12), (0, 4), (12, 18)), ((0, 8), (8, 12), (12, 16))],
)
def test_attention_on_slices_of_one_value(pick, cuts):
    options = {"heads": 4, "kv_heads": 2, "causal": True}
    slices = ", ".join(f"x:slice(3, {first + 1}, {end})" for first, end in cuts)
    compare(
        f"function(x) return ml.attention({slices}, {to_lua(options)}) end",
        lambda x: attend(*(x[..., first:end] for first, end in cuts), **options),
        torch.randn(3, pick.randint(5, 20), 18),
        open_axes=[2],
    )


@seeded(4)
def test_self_attention(pick):
    heads, length = pick.randint(1, 4), pick.randint(2, 20)
    width, bias, causal = heads * pick.randint(2, 7), pick.random() < 0.7, pick.random() < 0.5
    future = torch.ones(length, length, dtype=torch.bool).triu(1) if causal else None

    def forward(twin, x, lengths):
        padding = torch.arange(length) >= lengths[:, None]
        return twin(x, x, x, padding, attn_mask=future, average_attn_weights=False)

    compare(
        call("nn.multi_head_attention", heads=heads, bias=bias, causal=causal, return_weights=True),
        nn.MultiheadAttention(width, heads, bias=bias, batch_first=True),
        torch.randn(3, length, width),
        torch.randint(1, length + 1, (3,)),
        forward=forward,
        open_axes=[2],
    )


@seeded(2)
@pytest.mark.parametrize("widths", [(12,), (7,), (12, 12), (5, 9)])
def test_cross_attention(pick, widths):
    heads, keys = pick.choice([1, 2, 3]), pick.randint(2, 20)
    compare(
        call("nn.multi_head_attention", heads=heads),
        nn.MultiheadAttention(12, heads, kdim=widths[0], vdim=widths[-1], batch_first=True),
        torch.randn(3, pick.randint(1, 9), 12),
        *(torch.randn(3, keys, width) for width in widths),
        forward=lambda twin, q, *memory: twin(q, memory[0], memory[-1])[0],
    )


def turned(x, size):
    speeds = 10000 ** (-torch.arange(0, size, 2, dtype=x.dtype) / size)
    angles = torch.arange(x.shape[1]).view(-1, 1, 1) * speeds
    pairs = torch.complex(*x.unflatten(2, (-1, size)).chunk(2, -1)) * (1j * angles).exp()
    return torch.cat([pairs.real, pairs.imag], -1).flatten(2)


class GroupedAttention(nn.Module):
    def __init__(self, width, units, sizes):
        super().__init__()
        self.sizes = sizes
        for name, size in zip("qkv", sizes, strict=True):
            self.register_parameter(
                f"{name}_proj_weight", nn.Parameter(torch.randn(size, width) / 3)
            )
        self.in_proj_bias = nn.Parameter(torch.randn(sum(sizes)))
        self.out_proj = nn.Linear(sizes[2] * sizes[0] // sizes[1], units)

    def project(self, x, rotary_size):
        weight = torch.cat([self.q_proj_weight, self.k_proj_weight, self.v_proj_weight])
        q, k, v = functional.linear(x, weight, self.in_proj_bias).split(self.sizes, -1)
        return (turned(q, rotary_size), turned(k, rotary_size), v) if rotary_size else (q, k, v)


@seeded(2)
@pytest.mark.parametrize("rotary", [False, True])
def test_grouped_heads_of_other_sizes(pick, rotary):
    size, value_size, units = 2 * pick.randint(1, 5), pick.randint(1, 9), pick.randint(1, 9)
    options = {"heads": 4, "kv_heads": 2, "causal": pick.random() < 0.5}
    compare(
        call(
            "nn.multi_head_attention",
            head_size=size,
            value_head_size=value_size,
            units=units,
            rotary=rotary,
            **options,
        ),
        GroupedAttention(7, units, [4 * size, 2 * size, 2 * value_size]),
        torch.randn(2, 6, 7),
        torch.randn(2, 1, 6, 6),
        forward=lambda twin, x, mask: twin.out_proj(
            attend(*twin.project(x, rotary and size), mask, **options)
        ),
    )


@seeded(2)
@pytest.mark.parametrize("mask", ["none", "lengths"])
def test_mol_attention(pick, mask):
    width, units, mixtures, length = (pick.randint(2, 9) for _ in range(4))
    compare(
        call("nn.mol_attention", units=units, mixtures=mixtures, return_state=True),
        MixtureOfLogistics(width, units, mixtures),
        torch.randn(3, width),
        torch.randn(3, length, 5),
        torch.rand(3, mixtures),
        *draw_mask(pick, mask, 3, 1, 1, length),
    )
