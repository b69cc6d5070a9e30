from functools import partial

from layer_cases import layer
from torch import nn


def batch_norm_relu(channels: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU())


BY_CHANNEL = {
    "batch_norm": ('nn.batch_norm { activation = "relu" }', batch_norm_relu),
    "group_norm": ("nn.group_norm { groups = 2 }", partial(nn.GroupNorm, 2)),
    "instance_norm": ("nn.instance_norm()", nn.InstanceNorm2d),
}
BY_ROW = {"layer_norm": nn.LayerNorm, "rms_norm": nn.RMSNorm}

CASES = [
    layer(name, lua, partial(twin, shape[1]), shape)
    for name, (lua, twin) in BY_CHANNEL.items()
    for shape in [(8, 6, 14, 14), (16, 96, 32, 32)]
] + [
    layer(name, f"nn.{name}()", partial(twin, shape[-1]), shape)
    for name, twin in BY_ROW.items()
    for shape in [(4, 16, 50), (8, 256, 768)]
]
