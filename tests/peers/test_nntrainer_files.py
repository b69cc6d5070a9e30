"""Files that NNTrainer wrote. MOONLET_NNTRAINER names a folder that has them in interop/."""

import ctypes
import os
import struct
import subprocess
import sys
from pathlib import Path

import ml_train
import numpy as np
import pytest
from harness import run_lua, to_lua

FOLDER = Path(os.environ.get("MOONLET_NNTRAINER", "")).resolve() / "interop"
pytestmark = pytest.mark.skipif("MOONLET_NNTRAINER" not in os.environ, reason="no NNTrainer files")

SHAPES = {"mlp": [4, 1, 1, 20], "convres": [4, 3, 8, 6]}
TRAILER = 8
each_file = pytest.mark.parametrize(
    ("name", "form"), [(name, form) for name in SHAPES for form in (".bin", ".ckpt.bin")]
)


@pytest.fixture(autouse=True)
def beside_the_data(monkeypatch):
    monkeypatch.chdir(FOLDER)


def assert_outputs(name, outputs):
    expected = np.fromfile(f"{name}.output.f32", "<f4")
    np.testing.assert_allclose(np.ravel(outputs), expected, rtol=0, atol=1e-6)


@each_file
def test_from_lua(name, form, tmp_path):
    ini, weights = tmp_path / "again.ini", tmp_path / "again.bin"
    got = run_lua(f"""
        local x = io.open("{name}.input.f32", "rb"):read "a"
        x = ml.frombytes(x, "f32", {to_lua(SHAPES[name])})
        local model = ml.nntrainer.load("{name}.ini", "{name}{form}", {{ resume = true }})
        local ini, weights = {to_lua(str(ini))}, {to_lua(str(weights))}
        ml.nntrainer.save_weights(model, weights, {{ optimizer = {to_lua(form != ".bin")} }})
        ml.nntrainer.save_ini(model, ini)
        local again = ml.nntrainer.load(ini, weights)
        return {{ first = model:predict(x), again = again:predict(x) }}""")
    assert_outputs(name, got["first"])
    assert_outputs(name, got["again"])
    assert weights.read_bytes() == Path(name + form).read_bytes()


@pytest.fixture(scope="module")
def library():
    return ml_train.library()


@each_file
def test_outputs_from_c(name, form, library):
    ini, x, y = (ctypes.c_void_p() for _ in range(3))
    error, shape = ctypes.create_string_buffer(2048), struct.pack("i8q", 4, *SHAPES[name] * 2)
    values, ref = Path(f"{name}.input.f32").read_bytes(), ctypes.byref
    paths = f"{name}.ini".encode(), f"{name}{form}".encode()
    assert library.moonlet_ini_load(*paths, None, ctypes.c_uint64(1), ref(ini), error) == 0
    assert library.moonlet_tensor_wrap(0, shape, values, ref(x), error) == 0
    model = ctypes.c_void_p(library.moonlet_ini_model(ini))
    assert library.moonlet_model_predict(model, ref(x), 1, ref(y), error) == 0
    assert_outputs(name, np.frombuffer(ctypes.string_at(library.moonlet_tensor_data(y), 80), "<f4"))
    library.moonlet_tensor_release(x)
    library.moonlet_tensor_release(y)
    library.moonlet_ini_release(ini)


@each_file
def test_written_back_by_the_c_api(name, form, library, tmp_path):
    model, copy, as_bin = ctypes.c_void_p(), tmp_path / "again.bin", 0
    ini = f"{name}.ini".encode()
    assert library.ml_train_model_construct_with_conf(ini, ctypes.byref(model)) == 0
    assert library.ml_train_model_compile(model, None) == 0
    assert library.ml_train_model_load(model, f"{name}{form}".encode(), as_bin) == 0
    assert library.ml_train_model_save(model, bytes(copy), as_bin) == 0
    assert library.ml_train_model_destroy(model) == 0
    assert copy.read_bytes()[:-TRAILER] == Path(f"{name}.bin").read_bytes()[:-TRAILER]


# In a process of its own, since a model's initial weights follow those of earlier ones.
TRAIN = """
import ctypes, sys
library, model = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
assert library.ml_train_model_construct_with_conf(sys.argv[2].encode(), ctypes.byref(model)) == 0
assert library.ml_train_model_compile(model, sys.argv[3].encode(), None) == 0
assert library.ml_train_model_run(model, None) == 0
"""


@pytest.mark.parametrize("name", SHAPES)
def test_trains_from_scratch_to_the_same_checkpoint(name, tmp_path):
    saved = tmp_path / "trained.bin"
    settings = f"save_path={saved}"
    subprocess.run(
        [sys.executable, "-c", TRAIN, ml_train.LIBRARY, f"{name}.ini", settings], check=True
    )
    got, wanted = np.fromfile(saved, "<f4"), np.fromfile(f"{name}.ckpt.bin", "<f4")
    assert got.tobytes()[-TRAILER:] == wanted.tobytes()[-TRAILER:]
    # A bias before a batch normalization has only rounding errors for a gradient, which Adam
    # scales up to steps. They cancel in the outputs, and the moving mean follows them.
    by_chance = np.arange(432 // 4, 464 // 4) if name == "convres" else []
    np.testing.assert_allclose(got[by_chance], wanted[by_chance], atol=0.03)
    got[by_chance] = wanted[by_chance]
    np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", SHAPES)
def test_goes_on_learning_from_adams_state(name):
    got = run_lua(f"""
        local model = ml.nntrainer.load("{name}.ini", "{name}.ckpt.bin", {{ resume = true }})
        local history = model:fit((ml.nntrainer.data(model)), {{ epochs = 10, quiet = true }})
        local updates = model:optimizer():state().updates
        return {{ first = history[1].loss, last = history[10].loss, updates = updates }}""")
    assert got["updates"] == 12 + 40
    assert got["last"] < 0.8 * got["first"]
