import pytest
import torch
from harness import call, compare, seeded
from torch import nn

ACTIVATIONS = {"none": nn.Identity(), "relu": nn.ReLU(), "relu6": nn.ReLU6(), "silu": nn.SiLU()}


def draw_input(pick, rank, channels):
    """Channels come last in vectors and sequences, and second in images."""
    sizes = [pick.randint(3, 7) for _ in range(rank - 1)]
    sizes.insert(1 if rank > 3 else rank - 1, channels)
    return torch.randn(sizes) * 2 + pick.uniform(-3, 3)


def by_channel(activation="none"):
    def forward(twin, x):
        y = twin(x.transpose(1, 2)).transpose(1, 2) if x.dim() == 3 else twin(x)
        return ACTIVATIONS[activation](y)

    return forward


@seeded(4)
@pytest.mark.parametrize("rank", [2, 3, 4])
def test_batch_norm(pick, rank):
    channels, activation = pick.randint(1, 37), pick.choice(list(ACTIVATIONS))
    options = {
        "eps": pick.choice([1e-5, 0.1]),
        "momentum": pick.choice([0.1, 0.6]),
        "affine": pick.random() < 0.8,
    }
    twin = (nn.BatchNorm2d if rank == 4 else nn.BatchNorm1d)(channels, **options)
    build = call("nn.batch_norm", activation=activation, **options)
    compare(build, twin, draw_input(pick, rank, channels), forward=by_channel(activation))


@seeded(2)
def test_batch_norm_with_a_shortcut(pick):
    channels = pick.randint(2, 20)
    compare(
        "function(x) return (nn.batch_norm()(x) + x):relu() end",
        nn.BatchNorm2d(channels),
        draw_input(pick, 4, channels),
        forward=lambda twin, x: (twin(x) + x).relu(),
    )


@seeded(1)
def test_batch_norm_read_beside_its_clamp(pick):
    compare(
        "function(x) local y = nn.batch_norm()(x) return y:relu() * y end",
        nn.BatchNorm1d(9),
        draw_input(pick, 2, 9),
        forward=lambda twin, x: (lambda y: y.relu() * y)(twin(x)),
    )


@seeded(1)
def test_frozen_batch_norm_uses_its_stored_statistics(pick):
    compare(
        call("nn.batch_norm", trainable=False),
        nn.BatchNorm2d(5).requires_grad_(False),
        draw_input(pick, 4, 5),
        forward=lambda twin, x: twin.eval()(x),
    )


@seeded(3)
@pytest.mark.parametrize("rank", [2, 3, 4])
def test_group_norm(pick, rank):
    groups, activation = pick.randint(1, 4), pick.choice(list(ACTIVATIONS))
    channels = groups * pick.randint(3, 9)
    options = {"eps": pick.choice([1e-5, 0.1]), "affine": pick.random() < 0.8}
    compare(
        call("nn.group_norm", groups=groups, activation=activation, **options),
        nn.GroupNorm(groups, channels, **options),
        draw_input(pick, rank, channels),
        forward=by_channel(activation),
    )


@seeded(2)
@pytest.mark.parametrize("rank", [3, 4])
def test_instance_norm(pick, rank):
    channels, options = pick.randint(1, 20), pick.choice([{}, {"affine": True}])
    twin = (nn.InstanceNorm2d if rank == 4 else nn.InstanceNorm1d)(channels, **options)
    x = draw_input(pick, rank, channels)
    compare(call("nn.instance_norm", **options), twin, x, forward=by_channel())


@seeded(6)
def test_layer_norm(pick):
    x = draw_input(pick, pick.randint(2, 4), pick.randint(3, 70))
    axes, affine, bias = pick.randint(1, x.dim() - 1), pick.random() < 0.8, pick.random() < 0.7
    twin = nn.LayerNorm(x.shape[-axes:], elementwise_affine=affine, bias=bias)
    compare(call("nn.layer_norm", axes=axes, affine=affine, bias=bias), twin, x)


@seeded(4)
def test_rms_norm(pick):
    x = draw_input(pick, pick.randint(2, 4), pick.randint(3, 70))
    axes, affine = pick.randint(1, x.dim() - 1), pick.random() < 0.8
    options = pick.choice([{}, {"eps": 0.1}])
    twin = nn.RMSNorm(x.shape[-axes:], elementwise_affine=affine, **options)
    compare(call("nn.rms_norm", axes=axes, affine=affine, **options), twin, x)


@seeded(1)
def test_layer_norm_beside_a_shortcut_on_an_open_axis(pick):
    compare(
        "function(x) return x + nn.layer_norm()(x):tanh() end",
        nn.LayerNorm(19),
        draw_input(pick, 3, 19),
        forward=lambda twin, x: x + twin(x).tanh(),
        open_axes=[2],
    )
