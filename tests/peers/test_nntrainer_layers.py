"""NNTrainer's golden files, one layer each. $MOONLET_NNTRAINER names the folder with golden/."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from harness import run_lua

FOLDER = Path(os.environ.get("MOONLET_NNTRAINER", "")) / "golden"
CASES = []
if "MOONLET_NNTRAINER" in os.environ:
    CASES = json.loads((FOLDER / "cases.json").read_text())["cases"]
FORWARD_PASSES, INCOMING_GRADIENT, TOLERANCE = 5, 2, 1e-5

# Only weights have gradients. So each input is a weight whose rows are fed by id, and each output
# is multiplied by one more, whose gradient is then the output as training computed it.
SCRIPT = """
local model = ml.nntrainer.load(folder .. "/layer.ini", folder .. "/initial.bin")
local inputs, ids, rows, start = given.inputs, ml.input({}, "i64"), {}, {}
local function rows_of(name, values)
  start[name .. ".weight"] = values
  return ml.lookup(nn.parameter { name = name, shape = values:shape() }(ids), ids)
end
for i, input in ipairs(inputs) do rows[i] = rows_of("input" .. i - 1, input) end
local predicted = model:predict(inputs)
predicted = type(predicted) == "table" and predicted or { predicted }
local outputs = { model(table.unpack(rows)) }
local total, got = 0, { predicted = {} }
for i, output in ipairs(type(outputs[1]) == "table" and outputs[1] or outputs) do
  got.predicted[tostring(i - 1)] = predicted[i]
  local factors = rows_of("output" .. i - 1, ml.ones(predicted[i]:shape()) * incoming)
  total = total + (output * factors):sum { axis = { 2, 3, 4 } }
end
local outer, batch = ml.model { inputs = ids, outputs = total }, ml.arange(#inputs[1])
outer:set_weights(start)
outer:compile { loss = function(sums) return sums:sum() end, optimizer = ml.optim.sgd { lr = 0 } }
for _ = 1, passes do outer:step(batch) end
ml.nntrainer.save_weights(model, folder .. "/final.bin")
got.gradients = select(2, outer:gradients(batch))
for name in pairs(model:weights()) do model:set_weights { [name] = got.gradients[name] } end
ml.nntrainer.save_weights(model, folder .. "/gradients.bin")
return got
"""


def sizes(shape):
    return [int(size) for size in shape.split(":")]


def read_sections(case):
    weights = [weight["shape"] for weight in case["weights"]]
    shapes = {
        "initial": weights,
        "inputs": case["input_shapes"],
        "outputs": case["output_shapes"],
        "gradients": [weight["shape"] for weight in case["weights"] if weight["has_gradient"]],
        "final": weights,
        "input_gradients": case["input_shapes"],
    }
    with (FOLDER / case["file"]).open("rb") as file:

        def record(shape):
            count = int(np.fromfile(file, "<u4", 1)[0])
            return np.fromfile(file, "<f4", count).reshape(sizes(shape))

        sections = {name: [record(shape) for shape in listed] for name, listed in shapes.items()}
        assert not file.read()
    return sections


def ini_of(case):
    names = [f"in{position}" for position in range(len(case["input_shapes"]))]
    links = "input_layers = " + ",".join(names)
    lines = ["[Model]", links, "[Optimizer]", "type = sgd"]
    for name, shape in zip(names, case["input_shapes"], strict=True):
        lines += [f"[{name}]", "type = input", f"input_shape = {shape}"]
    return "\n".join([*lines, "[layer]", f"type = {case['layer']}", links, *case["properties"]])


def read_weights(path, like):
    with path.open("rb") as file:
        return [np.fromfile(file, "<f4", one.size).reshape(one.shape) for one in like]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_golden(case, tmp_path):
    golden, flags, training = read_sections(case), case["flags"], case["mode"] == "train"
    (tmp_path / "layer.ini").write_text(ini_of(case))
    (tmp_path / "initial.bin").write_bytes(b"".join(one.tobytes() for one in golden["initial"]))
    settings = f'"{tmp_path}", {FORWARD_PASSES if training else 0}, {INCOMING_GRADIENT}'
    got = run_lua(
        f"local folder, passes, incoming = {settings}\n{SCRIPT}",
        inputs={str(i): torch.from_numpy(one) for i, one in enumerate(golden["inputs"], 1)},
    )

    def compare(section, actual):
        for ours, theirs in zip(map(np.asarray, actual), golden[section], strict=True):
            assert ours.shape == theirs.shape, section
            kept = np.ones(ours.shape, bool)
            if "DROPOUT_MATCH_60_PERCENT" in flags:
                kept = (ours != 0) & (theirs != 0)
                assert kept.mean() > 0.4
            np.testing.assert_allclose(
                ours[kept], theirs[kept], rtol=TOLERANCE, atol=TOLERANCE, err_msg=section
            )

    def probes(name, section):
        return [got["gradients"][f"{name}{i}.weight"] for i in range(len(golden[section]))]

    predicted = [got["predicted"][str(i)] for i in range(len(got["predicted"]))]
    compare("outputs", probes("output", "outputs") if training else predicted)
    compare("final", read_weights(tmp_path / "final.bin", golden["final"]))
    if "SKIP_CALC_GRAD" not in flags:
        gradients = read_weights(tmp_path / "gradients.bin", golden["final"])
        saved = zip(gradients, case["weights"], strict=True)
        compare("gradients", [values for values, weight in saved if weight["has_gradient"]])
    if "SKIP_CALC_DERIV" not in flags:
        compare("input_gradients", probes("input", "input_gradients"))
