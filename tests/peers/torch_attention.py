"""PyTorch's side of the attention layers that it has no module for."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    *,
    heads: int,
    kv_heads: int | None = None,
    causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    def split(x: Tensor, count: int) -> Tensor:
        return x.unflatten(2, (count, -1)).transpose(1, 2)

    if mask is not None and not mask.is_floating_point():
        keep = torch.arange(k.shape[1]) < mask.view(-1, 1, 1, 1) if mask.dim() == 1 else mask != 0
        mask = torch.where(keep, 0, -math.inf).to(q.dtype)
    if causal and mask is not None:  # PyTorch takes one or the other
        mask = mask + torch.full((q.shape[1], k.shape[1]), -math.inf).triu(1)
    k, v = (split(x, kv_heads or heads) for x in (k, v))
    mixed = functional.scaled_dot_product_attention(
        split(q, heads), k, v, mask, is_causal=causal and mask is None, scale=scale, enable_gqa=True
    )
    return mixed.transpose(1, 2).flatten(2)


class MixtureOfLogistics(nn.Module):
    def __init__(self, width: int, units: int, mixtures: int) -> None:
        super().__init__()
        self.fc, self.proj = nn.Linear(width, units), nn.Linear(units, 3 * mixtures, bias=False)

    def forward(
        self, query: Tensor, values: Tensor, centres: Tensor, lengths: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        step, spread, share = self.proj(self.fc(query).tanh()).unsqueeze(1).chunk(3, -1)
        centres = centres.unsqueeze(1) + step.exp()
        positions = torch.arange(1, values.shape[1] + 1).unsqueeze(1)
        upper, lower = (((positions + d - centres) / spread.exp()).sigmoid() for d in (0.5, -0.5))
        weights = ((upper - lower) * share.softmax(-1)).sum(-1)
        if lengths is not None:
            weights = weights * (positions.T <= lengths[:, None])
        return (weights.unsqueeze(-1) * values).sum(1), centres.squeeze(1)
