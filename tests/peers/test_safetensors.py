"""Files pass both ways between Moonlet and the safetensors package."""

import pytest
import torch
import zoo
from harness import assert_close, run_lua, state_of, to_lua
from safetensors import safe_open
from safetensors.torch import load_file, save_file

DTYPES = [torch.float32, torch.float16, torch.bfloat16, torch.int32, torch.int64, torch.uint8]
NET = 'require "moonlet.models.resnet18" { width = 4, size = 8 }'


@pytest.mark.parametrize("metadata", [None, {}, {"format": "pt"}])
def test_every_dtype_and_odd_shapes_survive(tmp_path, metadata):
    tensors = {
        f'{dtype} "é" {shape}': (torch.rand(shape) * 200).to(dtype)
        for dtype in DTYPES
        for shape in [(), (3,), (0, 2), (3, 1, 5)]
    }
    theirs, ours = str(tmp_path / "theirs.safetensors"), str(tmp_path / "ours.safetensors")
    save_file(tensors, theirs, metadata)
    run_lua(f"ml.write({to_lua(ours)}, ml.read({to_lua(theirs)})) return {{}}")
    torch.testing.assert_close(load_file(ours), tensors, rtol=0, atol=0)


def test_a_changed_file_that_keeps_our_metadata_is_not_damaged(tmp_path):
    path = str(tmp_path / "a.safetensors")
    run_lua(f"ml.write({to_lua(path)}, {{ w = {{ 1, 2 }} }}) return {{}}")
    with safe_open(path, "pt") as file:
        metadata, changed = file.metadata(), {"w": file.get_tensor("w") * 2}
    assert "moonlet.checksum" in metadata
    save_file(changed, path, metadata)
    assert_close(run_lua(f"return ml.read({to_lua(path)})"), changed, tolerance=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_state_dict_loads_unchanged(tmp_path, dtype):
    twin, path = zoo.resnet18(width=4).module.to(dtype), str(tmp_path / "weights.safetensors")
    save_file(twin.state_dict(), path)
    got = run_lua(f"local m = {NET} m:load_weights({to_lua(path)}) return {{ w = m:weights() }}")
    assert_close(got["w"], state_of(twin), tolerance=0)


def test_pytorch_loads_saved_weights_and_predicts_the_same(tmp_path):
    net, path = zoo.resnet18(width=4, size=8), str(tmp_path / "weights.safetensors")
    x, y = net.batch(6)
    got = run_lua(
        f"""local model = {NET}
        model:compile {{ loss = "cross_entropy", optimizer = ml.optim.adam {{}}, batch = 6 }}
        model:step(given.x, given.y)
        model:save_weights({to_lua(path)})
        return {{ logits = model:predict(given.x) }}""",
        x=x,
        y=y,
    )
    net.module.load_state_dict(load_file(path))
    assert_close(got["logits"], net.module.eval().double()(x.double()))
