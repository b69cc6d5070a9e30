"""Whole runs through NNTrainer's API, against its rules written out in PyTorch in float64."""

import math
from contextlib import closing

import ml_train
import numpy as np
import pytest
import torch
import torch.nn.functional as F

BATCH, BATCHES, EPOCHS, SPARE_SAMPLES = 4, 3, 2, 1


def dense(x, weights):
    return x @ weights[0] + weights[1]


def conv(x, weights, padding, **options):
    return F.conv2d(F.pad(x, padding), weights[0], weights[1].flatten(), **options)


def batch_norm(x, weights, training, momentum=0.99):
    mean, variance, gamma, beta = weights
    if training:
        axes = [axis for axis in range(4) if gamma.shape[axis] == 1]
        now = x.mean(axes, keepdim=True), x.var(axes, keepdim=True, correction=0)
        for moving, value in zip((mean, variance), now, strict=True):
            moving.data.lerp_(value.detach(), 1 - momentum)
        mean, variance = now
    return (x - mean) / (variance + 1e-3).sqrt() * gamma + beta


def layer_norm(x, weights, axes):
    centred = x - x.mean(axes, keepdim=True)
    variance = centred.square().mean(axes, keepdim=True)
    return centred / (variance + 1e-3).sqrt() * weights[0] + weights[1]


def lstm(x, weights, squash=torch.tanh):
    h = c = torch.zeros(1, weights[1].shape[2], dtype=x.dtype)
    states = []
    for step in x.split(1, 2):
        i, f, g, o = (step @ weights[0] + h @ weights[1] + sum(weights[2:])).chunk(4, -1)
        c = f.sigmoid() * c + i.sigmoid() * squash(g)
        h = o.sigmoid() * squash(c)
        states.append(h)
    return torch.cat(states, 2)


def gru(x, weights, reset_after):
    h, states = torch.zeros(1, weights[1].shape[2], dtype=x.dtype), []
    for step in x.split(1, 2):
        given = dense(step, weights[::2]).chunk(3, -1)
        recalled = dense(h, weights[1::2]).chunk(3, -1)
        z, r = (given[0] + recalled[0]).sigmoid(), (given[1] + recalled[1]).sigmoid()
        kept = r * recalled[2] if reset_after else dense(r * h, weights[1::2]).chunk(3, -1)[2]
        h = z * h + (1 - z) * (given[2] + kept).tanh()
        states.append(h)
    return torch.cat(states, 2)


def images(w, training, x):
    x = conv((x - x.min()) / (x.max() - x.min()), w["a"], (0, 1, 1, 1), stride=2)
    x = F.mish(batch_norm(x, w["norm"], training, 0.8))
    x = F.interpolate(x, scale_factor=(2, 3), mode="bilinear")
    x = F.conv_transpose2d(x, w["up"][0].transpose(0, 1), w["up"][1].flatten(), 2, 1)
    x = F.avg_pool2d(F.channel_shuffle(x, 2), 3, 2, 1, count_include_pad=False)
    return [dense(x.flatten(1)[:, None, None], w["out"])]


def sequences(w, _, ids):
    x = w["table"][0][0, 0][ids[:, 0].long()]
    x = torch.cat([lstm(x, w["both"][:4]), lstm(x.flip(2), w["both"][4:]).flip(2)], 3)
    x = gru(gru(x, w["before"], False), w["after"], True)
    x = lstm(F.selu(dense(x, w["each"])), w["last"], F.elu)
    return [dense(x[:, :, -1:], w["out"])]


def transformer(w, _, x):
    angles = torch.arange(5.0)[:, None] / 10000 ** (torch.arange(6) // 2 * 2 / 6)
    x = x + torch.where(torch.arange(6) % 2 == 0, angles.sin(), angles.cos())
    heads = [
        dense(x, w["attend"][i:])[:, 0].unflatten(2, (2, 3)).transpose(1, 2) for i in (0, 2, 4)
    ]
    mixed = F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)[:, None]
    x = layer_norm(x + dense(mixed, w["attend"][6:]), w["norm"], [2, 3])
    return [dense(F.gelu(dense(x, w["wide"]), approximate="tanh"), w["out"])]


def towers(w, training, left, right):
    a, b = dense(left, w["a"]).tanh(), dense(right, w["a"]).tanh()
    first, second = batch_norm(torch.cat([a, b], 3), w["norm"], training).chunk(2, 3)
    return [dense(first * second.cos(), w["out"]), dense((a - b) ** 2, w["side"])]


def signals(w, _, x):
    x = F.softplus(conv(x, w["a"], (4, 0), dilation=(1, 2))).permute(0, 2, 3, 1)[:, :, 1:5]
    scores = (x @ x.mT / math.sqrt(3)).masked_fill(torch.ones(4, 4).triu(1) > 0, -math.inf)
    return [dense((scores.softmax(3) @ x).mean(2, keepdim=True), w["out"])]


def cross_softmax(logits, labels):
    return -(labels * logits.log_softmax(3)).sum() / len(labels)


CROSS_SIGMOID, MSE = F.binary_cross_entropy_with_logits, F.mse_loss

# Each has its sections, the samples' shapes, and a loss for each output.
NETS = {
    images: (
        """Model loss=cross
        in type=input input_shape=2:7:6 normalization=true
        a type=conv2d filters=3 kernel_size=3,3 stride=2,2 padding=same
        norm type=batch_normalization momentum=0.8 activation=mish
        wider type=upsample2d upsample=bilinear kernel_size=2,3
        up type=conv2dtranspose filters=4 kernel_size=3,2 stride=2,2 padding=1
        mix type=channel_shuffle split_number=2
        pool type=pooling2d pooling=average pool_size=3,3 stride=2,2 padding=1 flatten=true
        out type=fully_connected unit=3 activation=softmax""",
        [(2, 7, 6)],
        [cross_softmax],
    ),
    sequences: (
        """Model loss=cross
        table type=embedding input_shape=1:1:5 in_dim=7 out_dim=4
        both type=lstm unit=3 bidirectional=true return_sequences=true
        before type=gru unit=4 reset_after=false return_sequences=true
        after type=gru unit=3 return_sequences=true
        each type=fully_connected unit=5 distribute=true activation=selu
        last type=lstm unit=3 integrate_bias=true hidden_state_activation=elu
        out type=fully_connected unit=2 activation=sigmoid""",
        [(1, 1, 5)],
        [CROSS_SIGMOID],
    ),
    transformer: (
        """Model loss=cross
        placed type=positional_encoding input_shape=1:5:6 max_timestep=9
        attend type=multi_head_attention num_heads=2 input_layers=placed,placed,placed
        sum type=addition input_layers=placed,attend
        norm type=layer_normalization axis=2,3
        wide type=fully_connected unit=8 activation=tanh_gelu
        out type=fully_connected unit=4 activation=softmax""",
        [(1, 5, 6)],
        [cross_softmax],
    ),
    towers: (
        """Model input_layers=a,b label_layers=loss,side_loss
        a type=fully_connected input_shape=5 unit=4 activation=tanh
        b type=fully_connected input_shape=5 unit=4 activation=tanh shared_from=a
        joined type=concat axis=3 input_layers=a,b
        norm type=batch_normalization
        halves type=split axis=3 split_number=2
        wave type=cos input_layers=halves(1)
        gated type=multiply input_layers=halves(0),wave
        out type=fully_connected unit=2
        loss type=mse
        gap type=subtract input_layers=a,b
        squared type=pow exponent=2
        side type=fully_connected unit=3
        side_loss type=cross_sigmoid""",
        [(1, 1, 5), (1, 1, 5)],
        [MSE, CROSS_SIGMOID],
    ),
    signals: (
        """Model loss=mse
        a type=conv1d input_shape=2:1:6 filters=3 kernel_size=3 dilation=2 padding=causal
        soft type=activation activation=softplus
        steps type=permute direction=2,3,1
        middle type=slice axis=2 start_index=2 end_index=6
        attend type=attention input_layers=middle,middle scaled_dot_product=true causal_mask=true
        mean type=reduce_mean axis=2
        out type=fully_connected unit=2""",
        [(2, 1, 6)],
        [MSE],
    ),
}


def sgd(gradient, _state, _step):
    return gradient


def adam(gradient, state, step, torch_ref=False):
    m = state["m"] = 0.8 * state.get("m", 0) + 0.2 * gradient
    v = state["v"] = 0.9 * state.get("v", 0) + 0.1 * gradient**2
    root = math.sqrt(1 - 0.9 ** (step + 1))
    return m / (1 - 0.8 ** (step + 1)) * root / (v.sqrt() + 1e-3 * (root if torch_ref else 1))


# A large epsilon keeps Adam from magnifying the rounding in a gradient that should be zero.
ADAM = "beta1=0.8 beta2=0.9 epsilon=1e-3"
RANGE = "max_learning_rate=0.05 min_learning_rate=0.01 decay_steps=4"
TRAININGS = {
    "sgd": {
        "sections": """Optimizer type=sgd
        LearningRateScheduler type=step learning_rate=0.1,0.05,0.02 iteration=1,3
        out weight_regularizer=l2norm weight_regularizer_constant=0.25 weight_decay=0.125""",
        "rate": lambda t: 0.1 if t <= 1 else 0.05 if t <= 3 else 0.02,
        "rule": sgd,
        "l2": (0.375, 0),
    },
    "adam": {
        "sections": f"""Model optimizer=adam {ADAM} learning_rate=0.02 decay_rate=0.5 decay_steps=4
        Model clip_grad_by_norm=0.125
        out bias_decay=0.5""",
        "rate": lambda t: 0.02 * 0.5 ** (t / 4),
        "rule": adam,
        "l2": (0, 0.5),
        "clip": 0.125,
    },
    "torch_ref": {
        "sections": f"""Optimizer {ADAM} torch_ref=true
        LearningRateScheduler type=linear {RANGE}
        Model fsu=true memory_optimization=false""",
        "rate": lambda t: max(0.05 - 0.01 * t, 0.01),
        "rule": lambda *arguments: adam(*arguments, torch_ref=True),
    },
    "adamw": {
        "sections": f"""Optimizer type=adamw {ADAM} weight_decay=0.5
        LearningRateScheduler type=cosine {RANGE}
        out weight_decay=0.5""",
        "rate": lambda t: 0.01 + 0.02 * (1 + math.cos(math.pi * (t % 4) / 4)),
        "rule": adam,
        "decay": 0.5,
    },
}


class Weights(dict):
    """Fetches each layer's from the model, when the net first asks."""

    def __init__(self, model):
        self.model = model

    def __missing__(self, layer):
        self[layer] = [torch.tensor(w).double().requires_grad_() for w in self.model.weights(layer)]
        return self[layer]


@torch.no_grad()
def update(weights, states, step, training):
    trained = [w for layer in weights.values() for w in layer if w.grad is not None]
    if "clip" in training:
        torch.nn.utils.clip_grad_norm_(trained, training["clip"])
    for weight, share in zip(weights["out"], training.get("l2", (0, 0)), strict=True):
        weight.grad += share * weight
    for weight in trained:
        change = training["rule"](weight.grad, states.setdefault(weight, {}), step)
        weight -= training["rate"](step) * (change + training.get("decay", 0) * weight)
        weight.grad = None


def batch_losses(net, weights, training, inputs, labels):
    for start in range(0, BATCH * BATCHES, BATCH):
        rows = slice(start, start + BATCH)
        outputs = net(weights, training, *(x[rows] for x in inputs))
        yield sum(f(y, t[rows]) for f, y, t in zip(NETS[net][2], outputs, labels, strict=True))


@pytest.mark.parametrize("training", TRAININGS)
@pytest.mark.parametrize("net", NETS)
def test_run(net, training, tmp_path, monkeypatch):
    (sections, shapes, _), training = NETS[net], TRAININGS[training]
    text = f"Model batch_size={BATCH} epochs={EPOCHS}\n{sections}\n{training['sections']}"
    with (tmp_path / "net.ini").open("w") as ini:
        for name, *entries in map(str.split, text.splitlines()):
            print(f"[{name}]", *entries, sep="\n", file=ini)
    monkeypatch.chdir(tmp_path)
    inputs = [torch.randn(BATCH * BATCHES + SPARE_SAMPLES, *shape).double() for shape in shapes]
    if net is sequences:
        inputs = [torch.randint_like(inputs[0], 7)]

    with closing(ml_train.Model(tmp_path / "net.ini")) as model:
        weights, states = Weights(model), {}
        labels = [torch.randn_like(y).softmax(3) for y in net(weights, False, *inputs)]
        model.run([x.numpy() for x in inputs], [t.numpy() for t in labels])
        for epoch in range(EPOCHS):
            total = 0
            for batch, loss in enumerate(batch_losses(net, weights, True, inputs, labels)):
                loss.backward()
                update(weights, states, epoch * BATCHES + batch, training)
                total += loss.item()
        for layer, expected in weights.items():
            for got, wanted in zip(model.weights(layer), expected, strict=True):
                np.testing.assert_allclose(got, wanted.detach(), 1e-4, 2e-5, err_msg=layer)
        assert model.score(ml_train.TRAINING_LOSS) == pytest.approx(total / BATCHES, 1e-4)
        total = sum(batch_losses(net, weights, False, inputs, labels)).item()
        assert model.score(ml_train.VALIDATION_LOSS) == pytest.approx(total / BATCHES, 1e-4)
