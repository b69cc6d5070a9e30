from functools import partial

from layer_cases import layer
from timing import Case
from torch import Tensor, nn


class SequenceConv(nn.Conv1d):
    """Takes and gives N x T x F."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.mT).mT


def conv(
    name: str,
    shape: tuple[int, ...],
    filters: int,
    kernel: int,
    stride: int = 1,
    groups: int = 1,
) -> Case:
    padding = (kernel - 1) // 2
    kind = name.split()[0]
    twins = {
        "conv1d": SequenceConv,
        "conv2d": nn.Conv2d,
        "conv2d_transpose": nn.ConvTranspose2d,
    }
    channels = shape[-1] if kind == "conv1d" else shape[1]
    options = f"filters = {filters}, kernel = {kernel}, stride = {stride}, padding = {padding}"
    twin = partial(twins[kind], channels, filters, kernel, stride, padding, groups=groups)
    return layer(name, f"nn.{kind} {{ {options}, groups = {groups} }}", twin, shape)


def depthwise(name: str, shape: tuple[int, ...], kernel: int, stride: int, times: int = 1) -> Case:
    channels, padding = shape[1], kernel // 2
    options = f"kernel = {kernel}, stride = {stride}, padding = {padding}, multiplier = {times}"
    twin = partial(nn.Conv2d, channels, channels * times, kernel, stride, padding, groups=channels)
    return layer(f"depthwise_conv2d {name}", f"nn.depthwise_conv2d {{ {options} }}", twin, shape)


CASES = [
    conv("conv1d small", (4, 50, 13), 24, 3),
    conv("conv1d large", (16, 400, 128), 128, 5),
    conv("conv2d small", (4, 3, 16, 16), 8, 3),
    conv("conv2d large", (16, 128, 28, 28), 128, 3),
    conv("conv2d odd sizes", (5, 37, 33, 45), 53, 3),
    conv("conv2d one image", (1, 512, 7, 7), 512, 3),
    conv("conv2d strided", (16, 64, 28, 28), 128, 3, stride=2),
    conv("conv2d 7x7 stem", (4, 3, 112, 112), 64, 7, stride=2),
    conv("conv2d 1x1", (16, 96, 24, 24), 24, 1),
    conv("conv2d 32 groups", (8, 128, 28, 28), 128, 3, groups=32),
    conv("conv2d 4 groups", (8, 128, 28, 28), 128, 3, groups=4),
    conv("conv2d_transpose small", (8, 16, 14, 14), 1, 4, stride=2),
    conv("conv2d_transpose large", (16, 128, 16, 16), 64, 4, stride=2),
    depthwise("small", (2, 20, 9, 9), 3, 1),
    depthwise("large", (16, 144, 28, 28), 3, 1),
    depthwise("strided 5x5", (16, 96, 28, 28), 5, 2),
    depthwise("multiplier", (8, 32, 28, 28), 3, 1, times=2),
]
