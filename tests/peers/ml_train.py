"""NNTrainer's C API through ctypes."""

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_float, c_int, c_size_t, c_uint, c_void_p
from functools import cache
from pathlib import Path

import numpy as np
from lua_source import MOONLET

LIBRARY = MOONLET.resolve().parent / "packaging" / "libmoonlet.so"
TRAINING_LOSS, VALIDATION_LOSS = 101, 102

Fields = POINTER(POINTER(c_float))
Generator = ctypes.CFUNCTYPE(c_int, Fields, Fields, POINTER(c_bool), c_void_p)


@cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(LIBRARY)
    loaded.moonlet_ini_model.restype = loaded.moonlet_tensor_data.restype = c_void_p
    loaded.moonlet_last_error.restype = c_char_p
    return loaded


def call(name: str, *arguments: object) -> None:
    assert getattr(library(), name)(*arguments) == 0, library().moonlet_last_error().decode()


def _generator(inputs: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> Generator:
    position = 0

    def generate(to_inputs: Fields, to_labels: Fields, last: POINTER(c_bool), _: int) -> int:
        nonlocal position
        for places, arrays in (to_inputs, inputs), (to_labels, labels):
            for i, array in enumerate(arrays):
                sample = array[position].astype("f4").tobytes()
                ctypes.memmove(places[i], sample, len(sample))
        position = (position + 1) % len(inputs[0])
        last[0] = position == 0
        return 0

    return Generator(generate)


class Model:
    """A compiled INI file."""

    def __init__(self, ini: Path) -> None:
        self.handle = c_void_p()
        call("ml_train_model_construct_with_conf", bytes(ini), byref(self.handle))
        call("ml_train_model_compile", self.handle, None)

    def close(self) -> None:
        call("ml_train_model_destroy", self.handle)

    def run(self, inputs: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> None:
        """Trains on the samples in their order, and validates on them too."""
        data, generate = c_void_p(), _generator(inputs, labels)
        call("ml_train_dataset_create_with_generator", byref(data), generate, generate, None)
        call("ml_train_model_set_dataset", self.handle, data)
        call("ml_train_model_run", self.handle, None)

    def score(self, which: int) -> float:
        text = c_char_p()
        call("ml_train_model_get_summary", self.handle, which, byref(text))
        return float(text.value)

    def weights(self, layer: str) -> list[np.ndarray]:
        data, info, count, arrays = c_void_p(), c_void_p(), c_uint(), []
        call("ml_train_model_get_weight", self.handle, layer.encode(), byref(data), byref(info))
        call("ml_tensors_info_get_count", info, byref(count))
        for i in range(count.value):
            shape, values, size = (c_uint * 16)(), c_void_p(), c_size_t()
            call("ml_tensors_info_get_tensor_dimension", info, i, shape)
            call("ml_tensors_data_get_tensor_data", data, i, byref(values), byref(size))
            stored = ctypes.string_at(values, size.value)
            arrays.append(np.frombuffer(stored, "f4").reshape(shape[:4]))
        call("ml_tensors_info_destroy", info)
        call("ml_tensors_data_destroy", data)
        return arrays
