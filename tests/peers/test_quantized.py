"""Quantized tensors and GGUF files, against the gguf package, ggml's quantizers and PyTorch."""

import ctypes
import json
import os
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
from harness import relative_error, run_lua
from safetensors import safe_open

FORMATS = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q4_k", "q5_k", "q6_k"]
# Where each block has its f16 scales.
SCALES = {"q4_1": [0, 2], "q5_1": [0, 2], "q4_k": [0, 2], "q5_k": [0, 2], "q6_k": [208]}
GGML = os.environ.get("GGML_LIBRARY")  # libggml-base.so
WEIGHTS = os.environ.get("REAL_WEIGHTS")  # a safetensors file


def ggml_type(dtype):
    return gguf.GGMLQuantizationType[dtype.upper()]


def random_blocks(dtype, rows, width):
    random = np.random.default_rng(1)
    values, size = gguf.GGML_QUANT_SIZES[ggml_type(dtype)]
    blocks = random.integers(0, 256, (rows * width // values, size), dtype=np.uint8)
    for at in SCALES.get(dtype, [0]):
        scales = random.normal(0, 0.01, (len(blocks), 1)).astype(np.float16)
        blocks[:, at : at + 2] = scales.view(np.uint8)
    return blocks.reshape(rows, -1)


@pytest.mark.parametrize("alignment", [16, 32, 64])
def test_decodes_a_file_of_mixed_formats_as_gguf_does(tmp_path, alignment):
    path = tmp_path / "mixed.gguf"
    writer = gguf.GGUFWriter(path, "test")
    writer.add_custom_alignment(alignment)
    writer.add_array("words", ["a", "né"])
    writer.add_float64("wide", 0.1)
    blocks = {dtype: random_blocks(dtype, 5, 768) for dtype in FORMATS}
    for dtype, raw in blocks.items():
        writer.add_tensor(dtype, raw, raw_dtype=ggml_type(dtype))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    got = run_lua(f"""
        local tensors, metadata = ml.read "{path}"
        assert(metadata.words[2] == "né" and metadata.wide == 0.1)
        for name, tensor in pairs(tensors) do
          assert(tensor:dtype() == name)
          tensors[name] = tensor:to "f32"
        end
        return tensors""")
    for dtype, raw in blocks.items():
        assert np.array_equal(got[dtype].numpy(), gguf.dequantize(raw, ggml_type(dtype))), dtype


def test_gguf_reads_what_we_write(tmp_path):
    path = tmp_path / "ours.gguf"
    dtypes = [*FORMATS, "f32", "f16", "bf16"]
    got = run_lua(f"""
        local tensors, decoded = {{}}, {{}}
        for dtype in ("{" ".join(dtypes)}"):gmatch "%S+" do
          tensors[dtype] = ml.randn({{ 2, 3, 512 }}):to(dtype)
          decoded[dtype] = tensors[dtype]:to "f32"
        end
        ml.write("{path}", tensors, {{
          count = 3, ids = {{ 1, -2 }}, name = "né", big = {{ type = "u64", value = 5 }},
        }})
        return decoded""")
    reader = gguf.GGUFReader(path)
    assert {tensor.name for tensor in reader.tensors} == set(dtypes)
    for tensor in reader.tensors:
        assert tensor.tensor_type == ggml_type(tensor.name)
        decoded = gguf.dequantize(tensor.data, tensor.tensor_type)
        assert np.array_equal(decoded, got[tensor.name].numpy())
    fields = [reader.fields[key] for key in ("count", "ids", "name", "big")]
    assert [field.contents() for field in fields] == [3, [1, -2], "né", 5]
    assert [field.types[-1].name for field in fields] == ["UINT32", "INT32", "STRING", "UINT64"]


def test_safetensors_opens_a_file_with_quantized_tensors(tmp_path):
    path = tmp_path / "ours.safetensors"
    got = run_lua(f"""
        local w = ml.randn({{ 3, 5 }}):to("int8", {{ group = 4 }})
        ml.write("{path}", {{ w = w }})
        return {{ w = w:to "f32" }}""")
    with safe_open(path, "np") as file:
        about, stored = json.loads(file.metadata()["quantized:w"]), file.get_tensor("w")
    assert about == {"dtype": "int8", "shape": [3, 5], "group": 4}
    scales = stored[:24].view(np.float32).reshape(3, 2).repeat(4, axis=1)[:, :5]
    assert np.array_equal(scales * stored[24:].view(np.int8).reshape(3, 5), got["w"].numpy())


def weights_to_quantize():
    """Rows of 256 from each kind of matrix in a real model, or else with heavy tails."""
    if not WEIGHTS:
        torch.manual_seed(0)
        return {"made": torch.distributions.StudentT(5).sample((512, 256)) * 0.05}
    with safe_open(Path(WEIGHTS), "pt") as file:
        names = sorted(name for name in file.keys() if len(file.get_slice(name).get_shape()) == 2)  # noqa: SIM118
        return {
            name: file.get_tensor(name).flatten()[: 1 << 16].float().reshape(-1, 256)
            for name in names[:: max(len(names) // 12, 1)]
        }


def ggml_round_trip(weight, dtype):
    kind, rows, width = ggml_type(dtype), *weight.shape
    raw = np.empty(gguf.quant_shape_to_byte_shape(weight.shape, kind), np.uint8)
    addresses = map(ctypes.c_void_p, (weight.data_ptr(), raw.ctypes.data))
    sizes = map(ctypes.c_int64, (0, rows, width))
    ctypes.CDLL(GGML).ggml_quantize_chunk(int(kind), *addresses, *sizes, None)
    return torch.from_numpy(gguf.dequantize(raw, kind))


@pytest.mark.skipif(not GGML, reason="GGML_LIBRARY does not name ggml's shared library")
@pytest.mark.parametrize("dtype", FORMATS)
def test_error_is_within_2_percent_of_ggmls(dtype):
    weights = weights_to_quantize()
    got = run_lua(
        f"""
        for name, weight in pairs(given.w) do
          given.w[name] = weight:to("{dtype}"):to "f32"
        end
        return {{ w = given.w }}""",
        w=weights,
    )["w"]
    for name, weight in weights.items():
        theirs = (ggml_round_trip(weight, dtype) - weight).norm()
        assert (got[name] - weight).norm() <= 1.02 * theirs, name


@pytest.mark.parametrize("dtype", [*FORMATS, "int8", "int4", "f16", "bf16"])
def test_lora_over_quantized_layers_has_pytorchs_gradients(dtype):
    torch.manual_seed(0)
    x, y = torch.randn(37, 256), torch.randn(37, 19)
    got = run_lua(
        f"""
        local model = ml.model {{
          input = {{ 256 }},
          nn.linear {{ units = 256, name = "a", lora = {{ rank = 4 }}, activation = "tanh" }},
          nn.linear {{ units = 19, name = "b", lora = {{ rank = 4 }} }},
        }}
        model:set_weights {{ ["a.lora_B.weight"] = ml.randn {{ 256, 4 }} * 0.1 }}
        model:quantize "{dtype}"
        model:compile {{ loss = "mse", optimizer = ml.optim.sgd {{ lr = 1 }}, batch = 37 }}
        local _, gradients = model:gradients(given.x, given.y)
        local output = model(given.x)
        return {{ gradients = gradients, output = output, w = model:quantize("f32"):weights() }}""",
        x=x,
        y=y,
    )
    w = {name: tensor.requires_grad_() for name, tensor in got["w"].items()}

    def layer(name, x):
        whole = w[f"{name}.weight"] + w[f"{name}.lora_B.weight"] @ w[f"{name}.lora_A.weight"]
        return x @ whole.T + w[f"{name}.bias"]

    output = layer("b", layer("a", x).tanh())
    torch.nn.functional.mse_loss(output, y).backward()
    limit = 1e-4 if "16" in dtype else 0.02
    assert relative_error(got["output"], output.detach()) < limit
    for name in ("a.lora_A.weight", "a.lora_B.weight", "b.lora_B.weight"):
        assert relative_error(got["gradients"][name], w[name].grad) < limit, name
