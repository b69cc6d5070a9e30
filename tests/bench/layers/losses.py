from functools import partial

from layer_cases import Ids, loss
from torch.nn import functional

SAME_SHAPE = {
    "sigmoid_cross_entropy": functional.binary_cross_entropy_with_logits,
    "mse": functional.mse_loss,
    "l1": functional.l1_loss,
    "huber": functional.huber_loss,
    "kl_divergence": partial(functional.kl_div, reduction="batchmean"),
}

CASES = [
    loss("cross_entropy", '"cross_entropy"', functional.cross_entropy, (n, c), Ids(c, (n,)))
    for n, c in [(64, 10), (8192, 10), (64, 50000)]
] + [
    loss(name, f'"{name}"', twin, shape, shape)
    for name, twin in SAME_SHAPE.items()
    for shape in [(64, 10), (1024, 1000)]
]
