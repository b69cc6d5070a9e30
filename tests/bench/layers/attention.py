from functools import partial

from layer_cases import layer
from timing import Case
from torch import Tensor, nn
from torch_attention import MixtureOfLogistics, attend


def self_attend(twin: nn.Module, x: Tensor) -> Tensor:
    return twin(x, x, x, need_weights=False)[0]


def cases_for(shape: tuple[int, int, int]) -> list[Case]:
    batch, _, width = shape
    return [
        layer(
            "attention",
            "nn.attention { heads = 4, causal = true }",
            lambda: partial(attend, heads=4, causal=True),
            *[shape] * 3,
        ),
        layer(
            "multi_head_attention",
            "nn.multi_head_attention { heads = 4 }",
            lambda: nn.MultiheadAttention(width, 4, batch_first=True),
            shape,
            forward=self_attend,
        ),
        layer(
            "mol_attention",
            "nn.mol_attention { units = 64, mixtures = 5 }",
            lambda: MixtureOfLogistics(width, 64, 5),
            (batch, width),
            shape,
            (batch, 5),
            forward=lambda twin, *inputs: twin(*inputs)[0],
        ),
    ]


CASES = [*cases_for((4, 20, 48)), *cases_for((8, 300, 256))]
