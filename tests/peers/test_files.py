import json

import pytest
import torch
from harness import run_lua, to_lua
from safetensors.torch import load_file

KEPT = (torch.float32, torch.float16, torch.bfloat16, torch.int32, torch.int64, torch.uint8)
CONVERTED = {
    torch.float64: torch.float32,
    torch.int16: torch.int32,
    torch.int8: torch.int32,
    torch.bool: torch.uint8,
}


@pytest.mark.parametrize("shape", [(), (0, 3), (3,), (5, 1, 1001)])
def test_tensors_pass_both_ways(shape):
    tensors = {str(dtype): (50 * torch.randn(shape)).to(dtype) for dtype in (*KEPT, *CONVERTED)}
    got = run_lua("return { tensors = given.tensors }", tensors=tensors)["tensors"]
    for name, tensor in tensors.items():
        expected = tensor.to(CONVERTED.get(tensor.dtype, tensor.dtype))
        assert got[name].dtype == expected.dtype and torch.equal(got[name], expected)


def test_a_saved_folder_is_plain_json_and_safetensors(tmp_path):
    folder = to_lua(str(tmp_path))
    weights = run_lua(f"""
        local model = ml.model {{ input = {{ 2, 4, 4 }},
          nn.conv2d {{ filters = 3, kernel = 3, activation = "relu" }} }}
        model:save({folder})
        return {{ weights = model:weights() }}""")["weights"]
    path = tmp_path / "model.json"
    description = json.loads(path.read_text(), parse_constant=pytest.fail)
    stored = load_file(tmp_path / description["binary"]["file"])
    assert all(torch.equal(stored[name], weight) for name, weight in weights.items())

    path.write_text(json.dumps(description, indent=2, sort_keys=True), newline="\r\n")
    loaded = run_lua(f"return {{ weights = ml.load({folder}):weights() }}")["weights"]
    assert all(torch.equal(loaded[name], weight) for name, weight in weights.items())


@pytest.mark.parametrize("zipped", [True, False])
def test_pytorch_pickles_are_named(tmp_path, zipped):
    path = tmp_path / "weights.pt"
    torch.save({"a": torch.ones(2)}, path, _use_new_zipfile_serialization=zipped)
    with pytest.raises(pytest.fail.Exception, match=r"convert it with safetensors\.torch"):
        run_lua(f"return ml.read({to_lua(str(path))})")
