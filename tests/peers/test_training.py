"""Optimizers, schedules and the other settings of training, over batches that differ."""

import copy
import math

import pytest
import torch
import zoo
from harness import Lua, assert_close, call, run_lua, seeded, state_of, to_lua
from torch.optim import SGD, Adam, AdamW, lr_scheduler

FEATURES, HIDDEN, CLASSES, LARGEST_BATCH = 7, 19, 4, 9

TRAIN = """
local model = ml.model {{
  input = {{ {features} }}, {first}, nn.tanh(), nn.linear {{ name = "fc2", units = {classes} }},
}}
model:set_weights(given.state)
local settings = {settings}
model:compile(settings)
for step = 1, #given.x do
  {before_step}
  model:step(given.x[step], given.y[step])
end
return {{ weights = model:weights() }}
"""


class Run:
    """One small net and some batches, to be trained on each side."""

    def __init__(self, pick, steps=10, ignored=0.0):
        net = zoo.mlp(FEATURES, [HIDDEN], CLASSES)
        net.module.fc2_relu = torch.nn.Tanh()
        self.initial = state_of(net.module)
        self.twin = copy.deepcopy(net.module).double()
        self.batches = [net.batch(pick.randint(1, LARGEST_BATCH)) for _ in range(steps)]
        for _, y in self.batches:
            y[1:][torch.rand(len(y) - 1) < ignored] = -100

    def train_twin(self, optimizer, scheduler=None, clip_norm=None, accumulate=1, before_step=None):
        for start in range(0, len(self.batches), accumulate):
            x, y = map(torch.cat, zip(*self.batches[start : start + accumulate], strict=True))
            if before_step:
                before_step(start + 1)
            self.twin.zero_grad()
            zoo.cross_entropy(self.twin(x.double()), y).backward()
            if clip_norm:
                torch.nn.utils.clip_grad_norm_(self.twin.parameters(), clip_norm)
            optimizer.step()
            if scheduler:
                scheduler.step()

    def check(self, optimizer, first_layer=None, before_step="", **settings):
        """Trains Moonlet, and compares how far each weight moved: a stricter test than where to."""
        settings |= {"loss": "cross_entropy", "optimizer": Lua(optimizer), "batch": LARGEST_BATCH}
        source = TRAIN.format(
            features=FEATURES,
            classes=CLASSES,
            first=call("nn.linear", name="fc1", units=HIDDEN, **first_layer or {}),
            settings=to_lua(settings),
            before_step=before_step,
        )
        x, y = ({str(i): batch[f] for i, batch in enumerate(self.batches, 1)} for f in (0, 1))
        got = run_lua(source, state=self.initial, x=x, y=y)
        assert_close(self.moves(got["weights"]), self.moves(state_of(self.twin)))

    def moves(self, weights):
        return {name: weights[name].double() - start for name, start in self.initial.items()}


@seeded(12)
def test_sgd(pick):
    options = {"lr": pick.uniform(0.02, 0.2), "weight_decay": pick.choice([0, 0.05])}
    options |= pick.choice(
        [
            {},
            {"momentum": 0.9},
            {"momentum": 0.7, "dampening": 0.3},
            {"momentum": 0.8, "nesterov": True},
        ]
    )
    run = Run(pick)
    run.train_twin(SGD(run.twin.parameters(), **options))
    run.check(call("ml.optim.sgd", **options))


@seeded(5)
@pytest.mark.parametrize("kind", [Adam, AdamW])
def test_adam(pick, kind):
    beta1, beta2 = pick.choice([0, 0.5, 0.9]), pick.choice([0.9, 0.99, 0.999])
    options = {
        "lr": pick.uniform(0.005, 0.05),
        "eps": pick.choice([1e-8, 1e-3]),
        "weight_decay": pick.choice([0, 0.1]),
    }
    run = Run(pick)
    run.train_twin(kind(run.twin.parameters(), betas=(float(beta1), beta2), **options))
    run.check(call(f"ml.optim.{kind.__name__.lower()}", beta1=beta1, beta2=beta2, **options))


@pytest.mark.parametrize("kind", [SGD, Adam, AdamW])
def test_defaults_are_pytorchs(pick, kind):
    run = Run(pick)
    run.train_twin(kind(run.twin.parameters(), lr=0.03))
    run.check(call(f"ml.optim.{kind.__name__.lower()}", lr=0.03))


def warm_then_cosine(optimizer):
    rise = lr_scheduler.LinearLR(optimizer, 0.25, total_iters=3)
    return lr_scheduler.SequentialLR(
        optimizer, [rise, lr_scheduler.CosineAnnealingLR(optimizer, 7)], [3]
    )


SCHEDULES = {
    "ml.schedule.constant { lr = 0.2 }": lambda o: None,
    "ml.schedule.step { lr = 0.2, every = 3, factor = 0.5 }": lambda o: lr_scheduler.StepLR(
        o, 3, 0.5
    ),
    "ml.schedule.step { lr = 0.2, milestones = { 2, 7 } }": lambda o: lr_scheduler.MultiStepLR(
        o, [2, 7]
    ),
    "ml.schedule.exponential { lr = 0.2, factor = 0.8 }": lambda o: lr_scheduler.ExponentialLR(
        o, 0.8
    ),
    "ml.schedule.linear { lr = 0.2, to = 0.05, steps = 6 }": lambda o: lr_scheduler.LinearLR(
        o, 1, 0.25, 6
    ),
    "ml.schedule.cosine { lr = 0.2, to = 0.01, steps = 10 }": lambda o: (
        lr_scheduler.CosineAnnealingLR(o, 10, 0.01)
    ),
    "ml.schedule.cosine { lr = 0.2, steps = 4, restart = true }": lambda o: (
        lr_scheduler.CosineAnnealingWarmRestarts(o, 4)
    ),
    "ml.schedule.warmup { steps = 3, from = 0.05,"
    " after = ml.schedule.cosine { lr = 0.2, steps = 7 } }": warm_then_cosine,
    "function(updates) return 0.2 / math.sqrt(1 + updates) end": lambda o: lr_scheduler.LambdaLR(
        o, lambda updates: 1 / math.sqrt(1 + updates)
    ),
}


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_schedule(pick, schedule):
    run = Run(pick)
    optimizer = SGD(run.twin.parameters(), lr=0.2, momentum=0.5)
    run.train_twin(optimizer, SCHEDULES[schedule](optimizer))
    run.check(call("ml.optim.sgd", lr=Lua(schedule), momentum=0.5))


def test_setting_the_rate_keeps_the_moments(pick):
    run = Run(pick)
    optimizer = Adam(run.twin.parameters())
    run.train_twin(
        optimizer, before_step=lambda step: optimizer.param_groups[0].update(lr=step / 200)
    )
    run.check("ml.optim.adam {}", before_step="settings.optimizer:set { lr = step / 200 }")


@pytest.mark.parametrize("clip_norm", [0.05, 1.2, 100])
def test_clip_norm(pick, clip_norm):
    run = Run(pick)
    options = {"lr": 0.2, "momentum": 0.5, "weight_decay": 0.02}
    run.train_twin(SGD(run.twin.parameters(), **options), clip_norm=clip_norm)
    run.check(call("ml.optim.sgd", **options), clip_norm=clip_norm)


@seeded(8)
def test_accumulation_equals_one_large_batch(pick):
    settings = {"accumulate": pick.randint(2, 4), "clip_norm": pick.choice([None, 0.3])}
    kind = pick.choice([SGD, AdamW])
    run = Run(pick, steps=4 * settings["accumulate"], ignored=pick.choice([0, 0.4]))
    optimizer = kind(run.twin.parameters(), lr=0.1)
    run.train_twin(optimizer, lr_scheduler.ExponentialLR(optimizer, 0.7), **settings)
    lr = call("ml.schedule.exponential", lr=0.1, factor=0.7)
    run.check(call(f"ml.optim.{kind.__name__.lower()}", lr=lr), **settings)


@pytest.mark.parametrize("kind", [SGD, Adam, AdamW])
@pytest.mark.parametrize("decay", [0, 0.3])
def test_a_layers_own_rate_and_decay(pick, kind, decay):
    run = Run(pick)
    own = {"params": run.twin.fc1.parameters(), "lr": 0.04 * 0.25, "weight_decay": decay}
    run.train_twin(kind([own, {"params": run.twin.fc2.parameters()}], lr=0.04, weight_decay=0.1))
    optimizer = call(f"ml.optim.{kind.__name__.lower()}", lr=0.04, weight_decay=0.1)
    run.check(optimizer, {"lr_scale": 0.25, "weight_decay": decay})


@pytest.mark.parametrize(
    "how",
    [
        {"first_layer": {"trainable": False}},
        {"before_step": 'if step == 1 then model:freeze "fc1" end'},
        {"train": "fc2"},
    ],
)
def test_frozen_weights_neither_move_nor_decay_nor_count_in_the_norm(pick, how):
    run = Run(pick)
    run.twin.fc1.requires_grad_(False)
    run.train_twin(AdamW(run.twin.parameters(), lr=0.03, eps=0.01), clip_norm=0.3)
    run.check("ml.optim.adamw { lr = 0.03, eps = 0.01 }", clip_norm=0.3, **how)


def test_freezing_halfway(pick):
    run = Run(pick)
    optimizer = Adam(run.twin.parameters(), lr=0.03)
    run.train_twin(optimizer, before_step=lambda step: run.twin.fc2.requires_grad_(step < 6))
    run.check("ml.optim.adam { lr = 0.03 }", before_step='if step == 6 then model:freeze "fc2" end')
