import pytest
import torch
from harness import assert_close, run_lua
from torch.optim import lr_scheduler as theirs

UPDATES = 20

CASES = {
    "step { lr = 0.5, every = 3, factor = 0.7 }": lambda o: theirs.StepLR(o, 3, 0.7),
    "step { lr = 0.5, milestones = { 2, 7, 8 } }": lambda o: theirs.MultiStepLR(o, [2, 7, 8]),
    "exponential { lr = 0.5, factor = 0.9 }": lambda o: theirs.ExponentialLR(o, 0.9),
    "linear { lr = 0.5, to = 0.1, steps = 7 }": lambda o: theirs.LinearLR(o, 1, 0.2, 7),
    "cosine { lr = 0.5, to = 0.1, steps = 20 }": lambda o: theirs.CosineAnnealingLR(o, 20, 0.1),
    "cosine { lr = 0.5, steps = 6, restart = true }": lambda o: theirs.CosineAnnealingWarmRestarts(
        o, 6
    ),
    "warmup { steps = 5, from = 0.05, after = ml.schedule.cosine { lr = 0.5, steps = 15 } }": (
        lambda o: theirs.SequentialLR(
            o, [theirs.LinearLR(o, 0.1, 1, 5), theirs.CosineAnnealingLR(o, 15)], [5]
        )
    ),
}


@pytest.mark.parametrize("ours", CASES)
def test_rates(ours):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.5)
    schedule, rates = CASES[ours](optimizer), []
    for _ in range(UPDATES):
        rates += schedule.get_last_lr()
        optimizer.step()
        schedule.step()
    got = run_lua(f"""
        local schedule, rates = ml.schedule.{ours}, {{}}
        for i = 1, {UPDATES} do rates[i] = schedule(i - 1) end
        return {{ rates = ml.tensor(rates) }}""")
    assert_close(got["rates"], torch.tensor(rates), 1e-6)
