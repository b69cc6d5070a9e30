"""The `quant` group: products with square quantized matrices, beside ik_llama.cpp's.

IK_LLAMA names that project's CMake build folder; without it the peer is left out.
"""

import ctypes
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import POINTER, c_bool, c_int, c_int64, c_size_t, c_void_p
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
from lua_source import MOONLET
from timing import (
    Case,
    Effort,
    Server,
    Side,
    Work,
    default_threads,
    medians,
    program_side,
    torch_side,
)

PEER = os.environ.get("IK_LLAMA")
TITLE = "Quantized products, in GOP/s" + ("" if PEER else " (set IK_LLAMA to time the peer too)")
TABLE_HEAD = (
    "| | Moonlet | ik_llama.cpp | Moonlet ÷ ik | backward | backward ÷ forward | memory bandwidth |"
    "\n|---|--:|--:|--:|--:|--:|--:|"
)
BEYOND_CACHE = 128 * 2**20


class Format(NamedTuple):
    ours: int  # in quant_format
    theirs: int  # in ggml_type
    values: int
    size: int
    scales: slice

    def random_row(self, width: int) -> np.ndarray:
        blocks = np.random.default_rng(1).integers(256, size=(width // self.values, self.size))
        blocks[:, self.scales] = 0x20  # both bytes of an ordinary f16
        return blocks.astype(np.uint8).ravel()


FORMATS = {
    "Q4_0": Format(3, 2, 32, 18, slice(0, 2)),
    "Q4_K": Format(8, 12, 256, 144, slice(0, 4)),
    "Q6_K": Format(10, 14, 256, 210, slice(208, 210)),
}


class Products(NamedTuple):
    format: Format
    rows: int
    width: int

    @property
    def matrix_bytes(self) -> int:
        return self.width**2 // self.format.values * self.format.size

    @property
    def matrices(self) -> int:
        """One row streams more weights than any cache holds. Others get enough work to time."""
        if self.rows == 1:
            return BEYOND_CACHE // self.matrix_bytes
        return max(1, 2**24 // (self.rows * self.width**2))


class Rates(NamedTuple):
    """In GOP/s, and GB/s for the last two. What was not measured is 0."""

    forward: float
    backward: float
    peer: float
    streamed: float
    bandwidth: float


class _Settings(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("buffer", c_void_p), ("no_alloc", c_bool))


class _Plan(ctypes.Structure):
    _fields_ = (("work_size", c_size_t), ("work", c_void_p), ("rest", c_int64 * 16))


class _Ggml:
    def __init__(self, size: int) -> None:
        self.library = ctypes.CDLL(str(Path(PEER, "ggml", "src", "libggml.so")))
        self.context = self.function("ggml_init", c_void_p, _Settings)(_Settings(size))

    def function(self, name: str, result: type | None, *arguments: type) -> Callable:
        return ctypes.CFUNCTYPE(result, *arguments)((name, self.library))

    def make(self, name: str, *arguments: int) -> int:
        """Calls a function of the context and of integers or pointers, which gives a pointer."""
        function = self.function(name, c_void_p, c_void_p, *[c_int64] * len(arguments))
        return function(self.context, *arguments)

    def tensor(self, kind: int, width: int, rows: np.ndarray) -> int:
        tensor = self.make("ggml_new_tensor_2d", kind, width, len(rows))
        data = self.function("ggml_get_data", c_void_p, c_void_p)(tensor)
        ctypes.memmove(data, rows.ctypes.data, rows.nbytes)
        return tensor

    def computation(self, results: list[int]) -> Work:
        graph = self.make("ggml_new_graph")
        for result in results:
            self.function("ggml_build_forward_expand", None, c_void_p, c_void_p)(graph, result)
        plan = self.function("ggml_graph_plan", _Plan, c_void_p, c_int)(graph, default_threads())
        self.work = ctypes.create_string_buffer(plan.work_size + 64)
        plan.work = -(-ctypes.addressof(self.work) // 64) * 64
        compute = self.function("ggml_graph_compute", c_int, c_void_p, POINTER(_Plan))
        return lambda: (self, compute(graph, plan))


def _peer_work(products: Products, repacks: bool) -> Work:
    form, rows, width = products
    ggml = _Ggml(2**24 + (products.matrices + 1) * (products.matrix_bytes + 4 * rows * width))
    x = ggml.tensor(0, width, np.random.default_rng(1).random((rows, width), np.float32) - 0.5)
    blocks = np.tile(form.random_row(width), (width, 1))
    weights = [ggml.tensor(form.theirs, width, blocks) for _ in range(products.matrices)]
    if repacks:
        for tensor in weights:
            ggml.function("iqk_repack_tensor", None, c_void_p)(tensor)
    return ggml.computation([ggml.make("ggml_mul_mat", tensor, x) for tensor in weights])


@contextmanager
def _pinned(side: Side) -> Iterator[Server]:
    """Rounds are too short for the system to part two threads that woke on one core."""
    with side() as server:
        server.seconds_per_call(1, 1)
        main, *others = map(int, os.listdir(f"/proc/{server.pid}/task"))
        # The workers are the newest: the peer has an idle thread too.
        for thread, core in zip([main, *reversed(others)], cycle(os.sched_getaffinity(0))):
            os.sched_setaffinity(thread, {core})
        yield server


def _measure(products: Products, effort: Effort) -> Rates:
    form, rows, width = products
    with tempfile.NamedTemporaryFile() as file:
        form.random_row(width).tofile(file.name)
        arguments = [str(a) for a in (form.ours, rows, width, products.matrices, file.name)]
        actions = ["forward", "backward"] + ["read"] * (rows == 1)
        program = MOONLET.parent / "tests" / "bench_quant"
        sides = [program_side(program, action, *arguments) for action in actions]
        if PEER:
            sides += [torch_side(partial(_peer_work, products, repacks)) for repacks in (0, 1)]
        sides = [partial(_pinned, side) for side in sides]
        seconds = medians(sides, Effort(3, effort.round_seconds / 8))
    work = 2e-9 * rows * width**2 * products.matrices
    read = 1e-9 * products.matrix_bytes * products.matrices
    return Rates(
        forward=work / seconds[0],
        backward=work / seconds[1],
        peer=work / min(seconds[-2:]) if PEER else 0,
        streamed=read / seconds[0],
        bandwidth=read / seconds[2] if rows == 1 else 0,
    )


def row(name: str, rates: Rates) -> str:
    forward, backward, peer, streamed, bandwidth = rates
    cells = [
        name,
        f"{forward:.0f}",
        f"{peer:.0f} | {forward / peer:.2f}×" if peer else "|",
        f"{backward:.0f} | {backward / forward:.0%}",
        f"{streamed / bandwidth:.0%} of {bandwidth:.0f} GB/s" if bandwidth else "",
    ]
    return f"| {' | '.join(cells)} |"


def quant() -> list[Case]:
    return [
        Case(f"{name}, {rows} × {width}", partial(_measure, Products(form, rows, width)))
        for name, form in FORMATS.items()
        for rows in (1, 4, 32, 256, 512)
        for width in (512, 1536, 4096)
    ]
