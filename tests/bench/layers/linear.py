import torch
from layer_cases import layer
from torch import Tensor, nn


class Lora(nn.Module):
    def __init__(self, width: int, rank: int) -> None:
        super().__init__()
        self.base = nn.Linear(width, width).requires_grad_(False)
        self.correction = nn.Sequential(
            nn.Linear(width, rank, False), nn.Linear(rank, width, False)
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + self.correction(x)


PRODUCT = "function(x, y) return x:matmul(y) end"
ADAPTED = "nn.linear { units = 576, lora = { rank = 8 } }"

CASES = [
    layer("linear", "nn.linear { units = 10 }", lambda: nn.Linear(64, 10), (8, 64)),
    layer("linear", "nn.linear { units = 1000 }", lambda: nn.Linear(777, 1000), (500, 777)),
    layer("linear with lora", ADAPTED, lambda: Lora(576, 8), (2, 256, 576)),
    layer("matmul", PRODUCT, lambda: torch.matmul, (256, 8, 12), (256, 12, 8)),
    layer("matmul", PRODUCT, lambda: torch.matmul, (16, 200, 150), (16, 150, 250)),
]
