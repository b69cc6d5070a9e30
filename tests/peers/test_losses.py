from functools import partial

import pytest
import torch
from harness import Pair, assert_close, call, compare, run_lua, seeded
from lua_source import Lua, to_lua
from torch import nn
from torch.nn import functional


def compare_loss(lua, twin, shape, labels, **options):
    """Trains a linear layer whose output has that shape."""
    compare(
        call("nn.linear", units=shape[-1]),
        nn.Linear(3, shape[-1]),
        torch.randn(*shape[:-1], 3) * 3,
        labels=labels,
        loss=Pair(lua, twin),
        **options,
    )


def draw_shape(pick):
    return [pick.randint(2, 6) for _ in range(pick.randint(1, 3))] + [pick.randint(2, 40)]


def as_lua(weights):
    return Lua(f"ml.tensor({to_lua(weights.tolist())})")


@seeded(6)
@pytest.mark.parametrize("soft", [False, True])
def test_cross_entropy(pick, soft):
    shape, ignore = draw_shape(pick), -100 if soft else pick.choice([-100, 1])
    smoothing = pick.choice([0, 0.2])
    weights = torch.rand(shape[-1]) + 0.1 if pick.random() < 0.5 else None
    labels = torch.randn(shape).softmax(-1) if soft else torch.randint(shape[-1], shape[:-1])
    if not soft:
        labels.view(-1)[:2] = torch.tensor([ignore, 0])
        labels = labels.to(pick.choice([torch.int32, torch.int64]))

    def twin(x, y):
        y = y.flatten(0, -2) if soft else y.flatten().long()
        weight = None if weights is None else weights.to(x.dtype)
        return functional.cross_entropy(
            x.flatten(0, -2), y, weight, ignore_index=ignore, label_smoothing=smoothing
        )

    options = {} if weights is None else {"class_weights": as_lua(weights)}
    lua = call("ml.loss.cross_entropy", label_smoothing=smoothing, ignore=ignore, **options)
    compare_loss(lua, twin, shape, labels)


@seeded(2)
def test_soft_labels_have_a_gradient(pick):
    shape = draw_shape(pick)[-2:]
    loss = "ml.cross_entropy(x, y:softmax(-1), { label_smoothing = 0.1 })"
    compare(
        f"function(x, y) return x * {loss} end",
        lambda x, y: x * functional.cross_entropy(x, y.softmax(-1), label_smoothing=0.1),
        torch.randn(shape),
        torch.randn(shape),
    )


@seeded(4)
def test_sigmoid_cross_entropy(pick):
    shape, pos_weight = draw_shape(pick), pick.choice([1, 2.5])
    weights = torch.rand(shape[-1])
    compare_loss(
        call("ml.loss.sigmoid_cross_entropy", pos_weight=pos_weight, class_weights=as_lua(weights)),
        lambda x, y: functional.binary_cross_entropy_with_logits(
            x, y, weights.to(x.dtype), pos_weight=torch.tensor(pos_weight, dtype=x.dtype)
        ),
        shape,
        torch.rand(shape),
    )


ELEMENTWISE = {
    "mse": ({}, functional.mse_loss),
    "l1": ({}, functional.l1_loss),
    "huber": ({"delta": 0.7}, partial(functional.huber_loss, delta=0.7)),
    "sigmoid_cross_entropy": ({}, functional.binary_cross_entropy_with_logits),
    "kl_divergence": ({}, partial(functional.kl_div, reduction="batchmean")),
}


@seeded(2)
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_as_a_loss_and_as_a_function(pick, name):
    options, twin = ELEMENTWISE[name]
    shape = draw_shape(pick)
    x, labels = torch.randn(shape) * 30, torch.randn(shape).relu().clamp(max=1)
    compare_loss(call(f"ml.loss.{name}", **options), twin, shape, labels)
    source = f"return {{ mean = ml.{name}(given.x, given.y, {to_lua(options)}):item() }}"
    assert_close(run_lua(source, x=x, y=labels)["mean"].reshape(()), twin(x, labels))


@seeded(2)
@pytest.mark.parametrize("axes", [1, 2])
def test_sample_weights(pick, axes):
    shape = [5, 3, pick.randint(2, 9)]
    ids, weights = torch.randint(shape[-1], shape[:-1]), torch.rand(shape[:axes])

    def twin(x, y):
        terms = functional.cross_entropy(x.transpose(1, 2), y, reduction="none")
        return (terms * weights.reshape(5, -1)).mean()

    compare_loss('"cross_entropy"', twin, shape, ids, sample_weights=weights)


@seeded(1)
@pytest.mark.parametrize("ending", ["", ":mean()"])
def test_a_lua_function(pick, ending):
    shape = draw_shape(pick)
    compare_loss(
        f"function(x, y) return (x:tanh() * y){ending} + ml.huber(x, y) end",
        lambda x, y: (x.tanh() * y).mean() + functional.huber_loss(x, y),
        shape,
        torch.randn(shape),
    )
