"""The zoo's nets as NNTrainer's INI files, beside their Lua forms."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import report
from lua_source import MOONLET, to_lua
from timing import Case, Effort, lua_side, medians, program_side
from workloads import RATE, STANDARD

HEAD = "| | Lua form | INI from C | INI from Lua |\n|---|--:|--:|--:|"

Section = tuple[str, dict[str, object]]


class Times(NamedTuple):
    """Seconds for each step."""

    lua_form: float
    from_c: float
    from_lua: float


def _dense(name: str, units: int, activation: str = "relu") -> Section:
    return name, {"type": "fully_connected", "unit": units, "activation": activation}


def _conv(name: str, filters: int, kernel: int, padding: int, **more: object) -> Section:
    sizes = {"filters": filters, "kernel_size": f"{kernel},{kernel}", "padding": padding}
    return name, {"type": "conv2d"} | sizes | more


def _pool(name: str, **more: object) -> Section:
    return name, {"type": "pooling2d", "pooling": "max", "pool_size": "2,2", "stride": "2,2"} | more


def _conv_norm(
    name: str, source: str, filters: int, kernel: int, stride: int = 1, activation: str = "none"
) -> Iterator[Section]:
    more = {"input_layers": source, "stride": f"{stride},{stride}", "disable_bias": "true"}
    yield _conv(f"{name}.conv", filters, kernel, kernel // 2, **more)
    yield name, {"type": "batch_normalization", "activation": activation}


def _resnet18() -> Iterator[Section]:
    yield from _conv_norm("stem", "in", 64, 3, activation="relu")
    last = "stem"
    for block in range(8):
        name, filters = f"block{block}", 64 << block // 2
        stride = 2 if block in (2, 4, 6) else 1
        yield from _conv_norm(f"{name}.a", last, filters, 3, stride, "relu")
        yield from _conv_norm(f"{name}.b", f"{name}.a", filters, 3)
        if stride > 1:
            yield from _conv_norm(f"{name}.shortcut", last, filters, 1, stride)
            last = f"{name}.shortcut"
        yield name, {"type": "addition", "input_layers": f"{name}.b,{last}", "activation": "relu"}
        last = name
    yield "pool", {"type": "pooling2d", "pooling": "global_average", "flatten": "true"}


class Net(NamedTuple):
    hidden: list[Section]
    batches: int
    epochs: int


NETS = {
    "mlp": Net([_dense("fc1", 512), _dense("fc2", 256)], batches=50, epochs=6),
    "lenet": Net(
        [
            _conv("conv1", 6, 5, 2, activation="relu"),
            _pool("pool1"),
            _conv("conv2", 16, 5, 0, activation="relu"),
            _pool("pool2", flatten="true"),
            _dense("fc1", 120),
            _dense("fc2", 84),
        ],
        batches=80,
        epochs=6,
    ),
    "lstm": Net([("lstm", {"type": "lstm", "unit": 256})], batches=8, epochs=3),
    "resnet18": Net(list(_resnet18()), batches=8, epochs=3),
}


def _write_files(name: str, folder: Path) -> Path:
    workload, net = STANDARD[name], NETS[name]
    outline, random = workload.outline(), np.random.default_rng(1)
    samples, data, path = net.batches * workload.batch, folder / "train.dat", folder / "model.ini"
    inputs = random.standard_normal((samples, np.prod(outline.sample)))
    labels = np.eye(outline.classes)[random.integers(outline.classes, size=samples)]
    np.hstack([inputs, labels]).astype("<f4").tofile(data)
    sections: list[Section] = [
        ("Model", {"loss": "cross", "batch_size": workload.batch, "epochs": net.epochs}),
        ("Optimizer", {"type": "adam", "learning_rate": RATE}),
        ("train_set", {"type": "file", "path": data}),
        ("in", {"type": "input", "input_shape": ":".join(map(str, outline.sample))}),
        *net.hidden,
        _dense("head", outline.classes, "softmax"),
    ]
    with path.open("w") as file:
        for heading, entries in sections:
            file.writelines([f"[{heading}]\n", *(f"{k} = {v}\n" for k, v in entries.items())])
    return path


def _measure(name: str, effort: Effort) -> Times:
    workload, net = STANDARD[name], NETS[name]
    with tempfile.TemporaryDirectory() as folder:
        path = _write_files(name, Path(folder))
        sides = [
            workload.ours("epoch", net.batches * workload.batch, net.epochs),
            program_side(MOONLET.parent / "tests" / "bench_nntrainer", path),
            lua_side(f"return work.ini({to_lua(str(path))})"),
        ]
        return Times(*(run / (net.batches * net.epochs) for run in medians(sides, effort)))


def nntrainer() -> list[Case]:
    return [Case(name, partial(_measure, name)) for name in NETS]


def row(name: str, times: Times) -> str:
    cells = [f"{report.seconds(time)} ({time / times.lua_form - 1:+.1%})" for time in times[1:]]
    return f"| {name} | {report.seconds(times.lua_form)} | {' | '.join(cells)} |"
