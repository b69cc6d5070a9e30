"""The `files` group. Both sides sync what they save, and predict one sample with what they load."""

import os
import tempfile
from functools import partial
from pathlib import Path

import safetensors.torch
import torch
from timing import Case, Effort, Result, Work, race, torch_side
from workloads import STANDARD, Trainer, Workload

ACTIONS = ("save", "load", "save_weights", "load_weights")


class _Files:
    def __init__(self, workload: Workload, folder: str) -> None:
        self.workload, self.path = workload, Path(folder, "pytorch")
        self.trainer = Trainer(workload, torch.contiguous_format)
        self.sample, _ = self.trainer.batch(1)
        self.trainer.step(*self.trainer.batch(workload.batch))

    def _sync(self) -> None:
        with self.path.open("rb") as file:
            os.fsync(file.fileno())

    def _predict(self, module: torch.nn.Module) -> None:
        with torch.inference_mode():
            module.eval()(self.sample)

    def save(self) -> None:
        torch.save(
            [self.trainer.module.state_dict(), self.trainer.optimizer.state_dict()], self.path
        )
        self._sync()

    def load(self) -> None:
        weights, state = torch.load(self.path, mmap=True)
        module = self.workload.outline().module
        module.load_state_dict(weights, assign=True)
        torch.optim.Adam(module.parameters(), fused=True).load_state_dict(state)
        self._predict(module)

    def save_weights(self) -> None:
        safetensors.torch.save_file(self.trainer.module.state_dict(), self.path)
        self._sync()

    def load_weights(self) -> None:
        self.trainer.module.load_state_dict(safetensors.torch.load_file(self.path))
        self._predict(self.trainer.module)


def _measure(workload: Workload, action: str, effort: Effort) -> Result:
    with tempfile.TemporaryDirectory() as folder:

        def prepare() -> Work:
            actions = _Files(workload, folder)
            getattr(actions, action.replace("load", "save"))()
            return getattr(actions, action)

        return race(workload.ours("files", action, folder), [torch_side(prepare)], effort)


def files() -> list[Case]:
    return [
        Case(f"{name}, {action}", partial(_measure, STANDARD[name], action))
        for name in ("mlp", "resnet18")
        for action in ACTIONS
    ]
