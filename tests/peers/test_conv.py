import pytest
import torch
from harness import call, compare, seeded
from torch import nn
from torch.nn import functional


def pair(pick, low, high):
    return [pick.randint(low, high), pick.randint(low, high)]


def window(pick):
    return {"stride": pair(pick, 1, 3), "dilation": pair(pick, 1, 2)}


def images(pick, channels, least=9):
    return torch.randn(pick.randint(1, 4), channels, *pair(pick, least, least + 6))


def same_margins(size, kernel, stride, dilation):
    total = max(0, (-(-size // stride) - 1) * stride + (kernel - 1) * dilation + 1 - size)
    return [total // 2, total - total // 2]


@seeded(10)
def test_conv2d(pick):
    groups, kernel = pick.choice([1, 1, 2, 3]), pair(pick, 1, 5)
    channels, filters = groups * pick.randint(1, 11), groups * pick.randint(1, 19)
    options = window(pick) | {"padding": pair(pick, 0, 3), "groups": groups}
    options["bias"] = pick.random() < 0.7
    twin = nn.Conv2d(channels, filters, kernel, **options)
    compare(
        call("nn.conv2d", filters=filters, kernel=kernel, **options),
        twin,
        images(pick, channels),
    )


@seeded(4)
def test_three_by_three_with_many_channels(pick):
    channels, filters, padding = (
        pick.randint(24, 80),
        pick.randint(24, 80),
        pick.randint(0, 2),
    )
    build = call("nn.conv2d", filters=filters, kernel=3, padding=padding, activation="tanh")
    twin = nn.Conv2d(channels, filters, 3, padding=padding)
    compare(build, twin, images(pick, channels), forward=lambda conv, x: conv(x).tanh())


@pytest.mark.parametrize(("stride", "padding"), [(1, 0), (2, 0), (1, 1)])
@pytest.mark.parametrize("transposed", [False, True])
@seeded(1)
def test_one_by_one(pick, transposed, stride, padding):
    options = {"stride": stride, "padding": padding}
    twin = (nn.ConvTranspose2d if transposed else nn.Conv2d)(7, 13, 1, **options)
    kind = "nn.conv2d_transpose" if transposed else "nn.conv2d"
    compare(call(kind, filters=13, kernel=1, **options), twin, images(pick, 7))


@pytest.mark.parametrize("same", [False, True])
@seeded(3)
def test_uneven_padding(pick, same):
    kernel, options, x = pair(pick, 1, 5), window(pick), images(pick, 3)
    rows, cols = pair(pick, 0, 3), pair(pick, 0, 3)
    if same:
        rows, cols = map(same_margins, x.shape[2:], kernel, options["stride"], options["dilation"])
    padding = "same" if same else rows + cols
    compare(
        call(
            "nn.conv2d",
            filters=5,
            kernel=kernel,
            padding=padding,
            activation="relu",
            **options,
        ),
        nn.Conv2d(3, 5, kernel, **options),
        x,
        forward=lambda conv, x: conv(functional.pad(x, cols + rows)).relu(),
    )


@pytest.mark.parametrize("multiplier", [1, 3, 10])
@seeded(2)
def test_depthwise_conv2d(pick, multiplier):
    channels, kernel = pick.randint(1, 40), pair(pick, 1, 5)
    options = window(pick) | {"padding": pair(pick, 0, 2)}
    twin = nn.Conv2d(channels, channels * multiplier, kernel, groups=channels, **options)
    build = call("nn.depthwise_conv2d", kernel=kernel, multiplier=multiplier, **options)
    compare(build, twin, images(pick, channels))


@seeded(8)
def test_conv2d_transpose(pick):
    groups, kernel = pick.choice([1, 1, 2, 5]), pair(pick, 1, 5)
    channels, filters = groups * pick.randint(1, 19), groups * pick.randint(1, 9)
    options = window(pick) | {"padding": pair(pick, 0, 2), "groups": groups}
    options["output_padding"] = [pick.randrange(stride) for stride in options["stride"]]
    twin = nn.ConvTranspose2d(channels, filters, kernel, **options)
    build = call("nn.conv2d_transpose", filters=filters, kernel=kernel, **options)
    compare(build, twin, images(pick, channels, least=5))


@pytest.mark.parametrize("causal", [False, True])
@seeded(4)
def test_conv1d(pick, causal):
    groups, kernel, dilation = (
        pick.choice([1, 1, 4]),
        pick.randint(1, 5),
        pick.randint(1, 3),
    )
    features, filters = groups * pick.randint(1, 9), groups * pick.randint(1, 9)
    options = {"stride": pick.randint(1, 3), "dilation": dilation, "groups": groups}
    margins = [(kernel - 1) * dilation, 0] if causal else pair(pick, 0, 3)
    padding = "causal" if causal else margins
    compare(
        call("nn.conv1d", filters=filters, kernel=kernel, padding=padding, **options),
        nn.Conv1d(features, filters, kernel, **options),
        torch.randn(3, pick.randint(13, 40), features),
        forward=lambda conv, x: conv(functional.pad(x.mT, margins)).mT,
        open_axes=[2] if pick.random() < 0.5 else [],
    )
