"""The zoo's nets as work to time. As a program, it serves a workload from a fresh process:

workloads.py NAME LAYOUT THREADS
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import zoo
from lua_source import to_lua
from timing import Effort, Result, Side, Work, layouts, lua_side, race, serve, torch_side
from torch import Tensor

# Small, so that thousands of steps on one batch do not drive the gradients into denormal numbers,
# which would slow PyTorch down.
RATE = 1e-6


class Trainer:
    """PyTorch at its best."""

    def __init__(self, workload: "Workload", layout: torch.memory_format) -> None:
        self.net, self.layout = zoo.build(workload.name, workload.options), layout
        self.module = self.net.module.to(memory_format=layout)
        self.optimizer = torch.optim.Adam(self.module.parameters(), lr=RATE, fused=True)

    def arranged(self, x: Tensor) -> Tensor:
        return x.contiguous(memory_format=self.layout)

    def batch(self, size: int) -> tuple[Tensor, Tensor]:
        x, y = self.net.batch(size)
        return self.arranged(x), y

    def step(self, x: Tensor, y: Tensor) -> float:
        self.optimizer.zero_grad()
        loss = zoo.cross_entropy(self.module(x), y)
        loss.backward()
        self.optimizer.step()
        return loss.item()


@dataclass
class Workload:
    name: str
    batch: int
    options: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)  # more of compile's

    def __str__(self) -> str:
        options = (f"{key} {value}" for key, value in self.options.items())
        return ", ".join([self.name, *options, f"batch {self.batch}"])

    def outline(self) -> zoo.Net:
        """The twin without any numbers, which the parent process may build."""
        with torch.device("meta"):
            net = zoo.build(self.name, self.options)
            torch.optim.Adam(net.module.parameters())  # imports what each fork would, slowly
        return net

    def facts(self) -> dict[str, Any]:
        """All that work.lua needs to know of it."""
        net = self.outline()
        facts = {"sample": net.sample, "classes": net.classes, "takes_ids": net.takes_ids}
        return vars(self) | facts | {"lr": RATE}

    def ours(self, function: str, *arguments: object, threads: int = 0) -> Side:
        """Times what `function` in work.lua gives."""
        listed = ", ".join(map(to_lua, [self.facts(), *arguments]))
        setup = f"ml.threads({threads})" if threads else ""
        return lua_side(f"{setup} return work.{function}({listed})")

    def layouts(self) -> list[torch.memory_format]:
        return layouts(len(self.outline().sample))

    def race(
        self, ours: Side, prepare: Callable[[Trainer], Work], effort: Effort, threads: int = 0
    ) -> Result:
        def start(layout: torch.memory_format) -> Work:
            return prepare(Trainer(self, layout))

        theirs = [torch_side(partial(start, layout), threads) for layout in self.layouts()]
        return race(ours, theirs, effort)

    def steps(self, trainer: Trainer) -> Work:
        return partial(trainer.step, *trainer.batch(self.batch))


STANDARD = {
    workload.name: workload
    for workload in (
        Workload("mlp", 64),
        Workload("lenet", 32),
        Workload("resnet18", 32),
        Workload("mobilenet", 16),
        Workload("lstm", 32),
        Workload("gpt", 8),
    )
}

OTHER_SIZES = [
    Workload("mlp", 7, {"features": 93, "hidden": [67, 33], "classes": 3}),
    Workload("mlp", 250, {"features": 1001, "hidden": [700, 301], "classes": 37}),
    Workload("lenet", 9, {"size": 22, "filters": [5, 11], "hidden": [77, 41]}),
    Workload("lenet", 100, {"channels": 3, "size": 37, "filters": [13, 27]}),
    Workload("resnet18", 5, {"size": 45, "width": 27, "classes": 13}),
    Workload("resnet18", 6, {"form": "imagenet", "size": 150}),
    Workload("mobilenet", 3, {"size": 157}),
    Workload("mobilenet", 37, {"size": 50, "width": 0.6}),
    Workload("lstm", 5, {"steps": 101, "features": 13, "units": 75}),
    Workload("lstm", 70, {"steps": 23, "features": 100, "units": 333}),
    Workload("gpt", 13, {"vocab": 65, "context": 47, "width": 90, "heads": 3, "blocks": 3}),
    Workload("gpt", 3, {"vocab": 1003, "context": 301, "width": 280, "heads": 7, "blocks": 2}),
]

if __name__ == "__main__":
    chosen, layout_name, thread_count = STANDARD[sys.argv[1]], sys.argv[2], int(sys.argv[3])
    memory_format = getattr(torch, layout_name.removeprefix("torch."))
    serve(lambda: chosen.steps(Trainer(chosen, memory_format)), thread_count, 0, 1)
