import pytest
import torch
import torchvision
import zoo
from harness import CROSS_ENTROPY, Pair, assert_close, call, compare, run_lua, state_of, to_lua
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

# Small steps keep the two sides of a deep net from drifting apart chaotically.
GENTLE = Pair(call("ml.optim.sgd", lr=1e-4), lambda weights: torch.optim.SGD(weights, lr=1e-4))

SHALLOW = [
    ("mlp", 64, {}),
    ("mlp", 7, {"features": 93, "hidden": [67, 33, 5], "classes": 3}),
    ("lenet", 32, {}),
    ("lenet", 9, {"channels": 3, "size": 23, "filters": [5, 11], "hidden": [77, 41]}),
    ("lstm", 4, {}),
    ("lstm", 5, {"steps": 11, "features": 13, "units": 75}),
    ("gpt", 1, {"blocks": 1}),
    ("gpt", 3, {"vocab": 65, "context": 47, "width": 45, "heads": 3, "blocks": 3}),
]
DEEP = [
    ("resnet18", 4, {"width": 16}),
    ("resnet18", 5, {"form": "imagenet", "size": 75, "width": 11, "classes": 13}),
    ("mobilenet", 4, {"size": 64, "dropout": 0}),
    ("mobilenet", 3, {"size": 71, "width": 0.35, "dropout": 0}),
]


def lua_net(name, options):
    return call(f'require "moonlet.models.{name}"', **options)


def leave_the_kinks(module):
    """Puts each channel well inside the range that a relu passes, or well below it."""
    if isinstance(module, torch.nn.BatchNorm2d):
        module.weight.data.uniform_(0.1, 0.2)
        module.bias.data.uniform_(2, 3)[::7] = -20


def compare_net(name, batch, options, adjust=None, **how):
    net = zoo.build(name, options)
    if adjust:
        net.module.apply(adjust)
    x, y = net.batch(batch)
    compare(lua_net(name, options), net.module, x, labels=y, loss=CROSS_ENTROPY, **how)


@pytest.mark.parametrize(("name", "batch", "options"), SHALLOW)
def test_shallow_net(name, batch, options):
    compare_net(name, batch, options)


@pytest.mark.parametrize(("name", "batch", "options"), DEEP)
def test_deep_net(name, batch, options):
    compare_net(name, batch, options, optimizer=GENTLE, steps=2, deep=True)


@pytest.mark.parametrize(("name", "batch", "options"), DEEP)
def test_deep_net_is_close_away_from_the_kinks(name, batch, options):
    compare_net(name, batch, options, leave_the_kinks, optimizer=GENTLE, tolerance=2e-4)


@pytest.mark.parametrize("name", ["resnet18", "mobilenet", "gpt"])
def test_default_size_predicts_the_same(name):
    compare_net(name, 2, {}, train=False)


def test_pretrained_resnet18_gives_torchvisions_logits():
    path = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    twin, x = torchvision.models.resnet18().eval(), torch.randn(2, 3, 224, 224)
    twin.load_state_dict(load_file(path))
    got = run_lua(
        f"""local model = {lua_net("resnet18", {"form": "imagenet"})}
        model:load_weights({to_lua(path)})
        return {{ logits = model:predict(given.x), weights = model:weights() }}""",
        x=x,
    )
    assert_close(got["logits"], twin.double()(x.double()))
    assert all(torch.equal(got["weights"][k].double(), v) for k, v in state_of(twin).items())
