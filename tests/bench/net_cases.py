"""The groups that time whole nets."""

from dataclasses import replace
from functools import partial

import torch
from lua_source import MOONLET
from timing import Case, Effort, Result, Work, program_side
from workloads import OTHER_SIZES, RATE, STANDARD, Trainer, Workload

EPOCH_SAMPLES = {"mlp": 20_000, "lenet": 10_000, "lstm": 1_000}


def _step(workload: Workload, effort: Effort, threads: int = 0) -> Result:
    return workload.race(workload.ours("step", threads=threads), workload.steps, effort, threads)


def steps() -> list[Case]:
    return [Case(name, partial(_step, workload)) for name, workload in STANDARD.items()]


def sizes() -> list[Case]:
    return [Case(str(workload), partial(_step, workload)) for workload in OTHER_SIZES]


def threads() -> list[Case]:
    return [
        Case(f"{name}, {label}", partial(_step, workload, threads=count))
        for name, workload in STANDARD.items()
        for count, label in ((1, "1 thread"), (2, "2 threads"))
    ]


def _c_step(workload: Workload, effort: Effort) -> Result:
    program = MOONLET.parent / "tests" / "bench_steps"
    ours = program_side(program, workload.name, str(workload.batch), str(RATE))
    return workload.race(ours, workload.steps, effort)


def c() -> list[Case]:
    return [Case(name, partial(_c_step, STANDARD[name])) for name in ("mlp", "lenet")]


def _predict(workload: Workload, effort: Effort) -> Result:
    def prepare(trainer: Trainer) -> Work:
        module, (x, _) = trainer.module.eval(), trainer.batch(workload.batch)
        return torch.inference_mode()(lambda: module(x))

    return workload.race(workload.ours("predict"), prepare, effort)


def predict() -> list[Case]:
    sized = [replace(workload, batch=batch) for workload in STANDARD.values() for batch in (1, 256)]
    return [Case(str(workload), partial(_predict, workload)) for workload in sized]


def _epoch(workload: Workload, samples: int, effort: Effort) -> Result:
    def prepare(trainer: Trainer) -> Work:
        x, y = trainer.batch(samples)

        def epoch() -> None:
            for chosen in torch.randperm(samples).split(workload.batch):
                trainer.step(trainer.arranged(x.index_select(0, chosen)), y[chosen])

        return epoch

    return workload.race(workload.ours("epoch", samples), prepare, effort)


def fit() -> list[Case]:
    return [
        Case(f"{name}, {samples:,} samples", partial(_epoch, STANDARD[name], samples))
        for name, samples in EPOCH_SAMPLES.items()
    ]


def _first_step(workload: Workload, effort: Effort) -> Result:
    def prepare(trainer: Trainer) -> Work:
        batch = trainer.batch(workload.batch)
        return lambda: Trainer(workload, trainer.layout).step(*batch)

    return workload.race(workload.ours("first_step"), prepare, effort)


def first_steps() -> list[Case]:
    return [Case(name, partial(_first_step, workload)) for name, workload in STANDARD.items()]
