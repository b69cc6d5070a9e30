import pytest
import torch
from harness import call, compare, seeded
from torch import nn
from torch.nn import functional as F

EXPRESSIONS = {
    "x:reshape { x:size(1), -1, 2 }": lambda x: x.reshape(len(x), -1, 2),
    "x:permute { 1, 4, 2, 3 }": lambda x: x.permute(0, 3, 1, 2),
    "x:transpose(2, -1):flatten(2, 3)": lambda x: x.transpose(1, -1).flatten(1, 2),
    "x:slice(3, 2, -1)": lambda x: x[:, :, 1:],
    "x:transpose(2, 4):slice(2, -3, -2)": lambda x: x.transpose(1, 3)[:, -3:-1],
    "x:select(2, 3) * x:select(2, 1) + x:select(2, -1)": lambda x: x[:, 2] * x[:, 0] + x[:, -1],
    "x:slice(4, 1, 3):exp() * x:slice(4, -3, -1)": lambda x: x[..., :3].exp() * x[..., -3:],
    "x * x:slice(3, 2, 2)": lambda x: x * x[:, :, 1:2],
    "x:unsqueeze(3):expand { -1, -1, 3, -1, -1 }": lambda x: x[:, :, None].expand(
        -1, -1, 3, -1, -1
    ),
    "x:slice(2, 2, 2):squeeze(2)": lambda x: x[:, 1],
    "x:transpose(2, 3):flip(3):flip(-1)": lambda x: x.transpose(1, 2).flip(2, -1),
    "x:transpose(2, 3):pad(2, 1, 2, 0.5)": lambda x: F.pad(x, (0, 0, 1, 2), value=0.5).transpose(
        1, 2
    ),
    "ml.concat({ x, x:exp(), x:slice(3, 1, 1) }, 3)": lambda x: torch.cat(
        [x, x.exp(), x[:, :, :1]], 2
    ),
    "ml.stack({ x, x:exp() }, -1)": lambda x: torch.stack([x, x.exp()], -1),
    "x * x:detach()": lambda x: x * x.detach(),
    "nn.flatten()(x)": lambda x: x.flatten(1),
    "nn.reshape { shape = { 2, -1 } } (x)": lambda x: x.reshape(len(x), 2, -1),
    "nn.channel_shuffle { groups = 2 } (x)": lambda x: F.channel_shuffle(x, 2),
    "nn.l2_norm()(x)": lambda x: F.normalize(x.flatten(1)).view_as(x),
}


@seeded(2)
@pytest.mark.parametrize("source", EXPRESSIONS)
def test_expression(pick, source):
    x = torch.randn(
        pick.randint(1, 4),
        2 * pick.randint(2, 9),
        pick.randint(2, 9),
        pick.randint(3, 19),
    )
    compare(f"function(x) return {source} end", EXPRESSIONS[source], x)


@seeded(3)
def test_split_projection(pick):
    width, units = pick.randint(1, 20), pick.randint(1, 20)
    build = f"""function(x)
      local q, k, v = nn.linear {{ units = {3 * units} }} (x):split(-1, 3)
      return q * k + v
    end"""

    def forward(linear, x):
        q, k, v = linear(x).chunk(3, -1)
        return q * k + v

    compare(build, nn.Linear(width, 3 * units), torch.randn(3, 5, width), forward=forward)


@seeded(2)
def test_unrolled_loop(pick):
    steps = pick.randint(17, 40)
    build = f"""function(x)
      local states = {{ x:select(2, 1) }}
      for t = 2, {steps} do states[t] = (states[t - 1] + x:select(2, t)):tanh() end
      return ml.stack(states, 2)
    end"""

    def twin(x):
        states = [x[:, 0]]
        for t in range(1, steps):
            states.append((states[-1] + x[:, t]).tanh())
        return torch.stack(states, 1)

    compare(build, twin, torch.randn(3, steps, 5))


@seeded(6)
def test_gather(pick):
    x, axis = torch.randn(3, pick.randint(1, 9), pick.randint(1, 9)), pick.randrange(3)
    shape = [3, *(pick.randint(1, 12 if a == axis else x.shape[a]) for a in (1, 2))]
    ids = torch.randint(x.shape[axis], shape)
    build = f"function(x, ids) return x:gather(ids, {axis + 1}) end"
    compare(build, lambda x, ids: x.gather(axis, ids), x, ids)


def test_one_hot():
    build = "function(ids) return ids:one_hot(7) end"
    compare(
        build,
        lambda ids: F.one_hot(ids, 7).float(),
        torch.randint(7, (4, 3)),
        train=False,
    )


@seeded(6)
def test_embedding(pick):
    vocab, units = pick.randint(2, 30), pick.randint(1, 40)
    padding = {"padding_id": pick.randrange(vocab)} if pick.random() < 0.5 else {}
    twin = nn.Embedding(vocab, units, padding.get("padding_id"))
    ids = torch.randint(vocab, (5, 9), dtype=pick.choice([torch.int32, torch.int64, torch.uint8]))
    build = call("nn.embedding", vocab=vocab, units=units, **padding)
    compare(build, twin, ids, forward=lambda m, ids: m(ids.long()), open_axes=[2])


def test_shared_embedding():
    build = """function(a, b)
      local embed = nn.embedding { vocab = 11, units = 6 }
      return embed(a) * embed(b)
    end"""
    ids = torch.randint(11, (2, 4, 5))
    compare(build, nn.Embedding(11, 6), *ids, forward=lambda m, a, b: m(a) * m(b))


def test_parameter():
    build = "function(x) return x * nn.parameter { shape = { 3, 5 } } () end"
    compare(
        build,
        nn.Embedding(3, 5),
        torch.randn(4, 3, 5),
        forward=lambda m, x: x * m.weight,
    )


def angles(steps, width, base):
    pairs = torch.arange(width, dtype=torch.float64) // 2
    return torch.arange(steps)[:, None] / base ** (2 * pairs / width)


@seeded(4)
def test_positional_encoding(pick):
    x = torch.randn(3, pick.randint(1, 200), pick.randint(1, 21))
    _, steps, width = x.shape
    turn = angles(steps, width, 10000)
    waves = torch.where(torch.arange(width) % 2 == 0, turn.sin(), turn.cos())
    compare("nn.positional_encoding()", lambda x: x + waves, x, open_axes=[2])
    most = steps + pick.randint(0, 3)
    build = call("nn.positional_encoding", learned=True, max_length=most)
    twin = nn.Embedding(most, width)
    compare(build, twin, x, forward=lambda m, x: x + m.weight[:steps], open_axes=[2])


@seeded(4)
@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary_embedding(pick, interleaved):
    heads, size, steps = (
        pick.randint(1, 4),
        2 * pick.randint(1, 20),
        pick.randint(1, 50),
    )
    base = pick.choice([100, 10000, 500000])
    turn = torch.exp(1j * angles(steps, size, base)[:, None, ::2])

    def twin(x):
        pairs, axis = ((-1, 2), -1) if interleaved else ((2, -1), -2)
        turned = torch.complex(*x.unflatten(-1, (heads, *pairs)).unbind(axis)) * turn
        return torch.stack([turned.real, turned.imag], axis).flatten(2)

    build = call("nn.rotary_embedding", heads=heads, base=base, interleaved=interleaved)
    compare(build, twin, torch.randn(2, steps, heads * size), open_axes=[2])


@seeded(3)
def test_centroid_distances(pick):
    classes, width = pick.randint(2, 9), pick.randint(1, 40)
    twin = nn.Module()
    twin.register_buffer("centroids", torch.randn(classes, width))
    twin.register_buffer("counts", torch.ones(classes))
    build, x = call("nn.centroid_knn", classes=classes), torch.randn(5, width)
    compare(build, twin, x, forward=lambda m, x: -torch.cdist(x, m.centroids), steps=0)
