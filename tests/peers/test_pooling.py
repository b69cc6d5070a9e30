import pytest
import torch
from harness import call, compare, seeded
from torch import nn
from torch.nn import functional as F


def images(pick, least=1):
    sides = [pick.randint(least, least + 8) for _ in range(2)]
    return torch.randn(pick.randint(1, 4), pick.choice([1, 3, 6, 16, 37]), *sides)


def window(pick, axes):
    size = [pick.randint(1, 4) for _ in range(axes)]
    return {
        "size": size,
        "stride": [pick.randint(1, 3) for _ in range(axes)],
        "padding": [pick.randint(0, side // 2) for side in size],
        "ceil_mode": pick.random() < 0.5,
    }


def twin_of(function, size, **options):
    return lambda x: function(x, size, **options)


def over_time(function):
    return lambda x: function(x.transpose(1, 2)).transpose(1, 2)


@seeded(8)
@pytest.mark.parametrize("axes", [1, 2])
@pytest.mark.parametrize("kind", ["max", "avg"])
def test_windows(pick, kind, axes):
    options, name = window(pick, axes), f"{kind}_pool{axes}d"
    if kind == "avg":
        options["count_include_pad"] = pick.random() < 0.5
    twin, x = twin_of(getattr(F, name), **options), images(pick, 4)
    if axes == 1:
        twin, x = over_time(twin), x[:, :, :, 0].transpose(1, 2)
    compare(call(f"nn.{name}", **options), twin, x, open_axes=[2] if axes == 1 else [])


@seeded(4)
@pytest.mark.parametrize("activation", ["relu", "relu6"])
def test_max_pool_after_a_clamp(pick, activation):
    build = f"function(x) return nn.max_pool2d {{ size = 2 }} (x:{activation}()) end"
    compare(build, lambda x: F.max_pool2d(getattr(F, activation)(x), 2), 5 * images(pick, 2))


@seeded(2)
def test_ties_go_to_the_first_maximum(pick):
    build = "nn.max_pool2d { size = 3, stride = 2, padding = 1 }"
    compare(build, nn.MaxPool2d(3, 2, 1), images(pick, 3).round())
    compare(
        "nn.global_max_pool2d()",
        lambda x: x.flatten(2).max(2).values,
        images(pick, 17).round(),
    )


@seeded(3)
def test_pooling_between_convolutions(pick):
    x, filters = images(pick, 8), pick.randint(1, 12)
    twin = nn.Sequential()
    twin.first = nn.Conv2d(x.shape[1], filters, 3, padding=1)
    twin.relu, twin.pool = nn.ReLU(), nn.MaxPool2d(2)
    twin.second = nn.Conv2d(filters, 4, 1)
    twin.mean = nn.AvgPool2d(2)
    build = f"""function(x)
      x = nn.conv2d {{ name = "first", filters = {filters}, kernel = 3, padding = 1 }} (x)
      x = nn.conv2d {{ name = "second", filters = 4, kernel = 1 }} (x:relu():max_pool2d(2))
      return x:avg_pool2d(2)
    end"""
    compare(build, twin, x)


@seeded(3)
def test_global_2d(pick):
    compare("nn.global_avg_pool2d()", lambda x: x.mean((2, 3)), images(pick))
    compare("nn.global_max_pool2d()", lambda x: x.amax((2, 3)), images(pick))


@seeded(3)
@pytest.mark.parametrize(("kind", "fold"), [("avg", torch.mean), ("max", torch.amax)])
def test_global_1d(pick, kind, fold):
    x = torch.randn(4, pick.choice([1, 7, 300]), pick.randint(1, 40))
    build, lengths = (
        f"nn.global_{kind}_pool1d()",
        torch.randint(1, x.shape[1] + 1, (4,)),
    )

    def padded(x, lengths):
        return torch.stack([fold(row[:length], 0) for row, length in zip(x, lengths, strict=True)])

    compare(build, lambda x: fold(x, 1), x, open_axes=[2])
    compare(build, padded, x, lengths, open_axes=[2])


@seeded(6)
def test_adaptive_avg_pool2d(pick):
    size = [pick.randint(1, 7), pick.randint(1, 7)]
    compare(
        call("nn.adaptive_avg_pool2d", size=size),
        nn.AdaptiveAvgPool2d(size),
        images(pick),
    )


@seeded(5)
@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_upsample2d(pick, mode):
    scale = (pick.randint(1, 4), pick.randint(1, 4))
    twin = nn.Upsample(scale_factor=scale, mode=mode)
    compare(call("nn.upsample2d", scale=list(scale), mode=mode), twin, images(pick))
