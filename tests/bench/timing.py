"""Times the sides of a case against each other.

Each side is a process that prepares its work and then serves requests: it reads "SAMPLES CALLS",
and answers with the seconds that each of SAMPLES runs of CALLS calls took. The sides take turns,
so that the machine's noise falls on all of them, and those that wait are stopped, so that their
threads cannot spin.
"""

import multiprocessing
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

import torch
from lua_source import MOONLET

HERE = Path(__file__).parent
SHORTEST_SAMPLE = 5e-4

Work = Callable[[], object]


class SideError(Exception):
    """A side's process failed."""


@dataclass
class Effort:
    rounds: int
    round_seconds: float


@dataclass
class Server:
    pid: int
    requests: IO[str]
    answers: IO[str]

    def seconds_per_call(self, samples: int, calls: int) -> list[float]:
        os.kill(self.pid, signal.SIGCONT)
        with suppress(BrokenPipeError):
            os.write(self.requests.fileno(), f"{samples} {calls}\n".encode())
        answer = self.answers.readline()
        if not answer:
            raise SideError("a side ended early")
        os.kill(self.pid, signal.SIGSTOP)
        return [float(seconds) / calls for seconds in answer.split()]


Side = Callable[[], AbstractContextManager[Server]]


class Result(NamedTuple):
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


class Case(NamedTuple):
    name: str
    measure: Callable[[Effort], Result]


def medians(sides: Sequence[Side], effort: Effort) -> list[float]:
    """Each side's median seconds per call."""
    with ExitStack() as stack:
        turns = [_warm_up(stack.enter_context(side()), effort) for side in sides]
        rounds = [[turn() for turn in turns] for _ in range(effort.rounds)]
    return [statistics.median(side) for side in zip(*rounds, strict=True)]


def race(ours: Side, theirs: Sequence[Side], effort: Effort) -> Result:
    """Of `theirs`, the fastest counts."""
    seconds = medians([ours, *theirs], effort)
    return Result(seconds[0], min(seconds[1:]))


def _warm_up(server: Server, effort: Effort) -> Callable[[], float]:
    """Gives a function that runs one round and gives its median."""

    def plan(seconds: float) -> tuple[int, int]:
        calls = max(1, round(SHORTEST_SAMPLE / seconds))
        return max(1, round(effort.round_seconds / (seconds * calls))), calls

    estimate = min(server.seconds_per_call(2, 1))
    if estimate < effort.round_seconds:
        estimate = statistics.median(server.seconds_per_call(*plan(estimate)))
    return lambda: statistics.median(server.seconds_per_call(*plan(estimate)))


def program_side(*command: str | Path) -> Side:
    @contextmanager
    def start() -> Iterator[Server]:
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
            try:
                yield Server(process.pid, process.stdin, process.stdout)
            finally:
                process.kill()

    return start


@cache
def moonlet_info() -> dict[str, str]:
    source = 'for key, value in pairs(require("moonlet").info()) do print(key, value) end'
    lines = subprocess.check_output([MOONLET, "-e", source], text=True).splitlines()
    return dict(line.split("\t", 1) for line in lines)


def default_threads() -> int:
    """Moonlet's choice, which follows OMP_NUM_THREADS; PyTorch is given the same."""
    return int(moonlet_info()["threads"])


def lua_side(source: str) -> Side:
    """`source` sees `ml`, `nn` and `work` (work.lua), and returns the function to time."""
    return program_side(MOONLET, HERE / "serve.lua", source)


def serve(prepare: Callable[[], Work], threads: int, requests: int, answers: int) -> None:
    """PyTorch's side, between two file descriptors."""
    torch.set_num_threads(threads)
    work = prepare()

    def sample(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        return time.perf_counter() - start

    with open(requests) as lines, open(answers, "w") as output:
        for line in lines:
            samples, calls = map(int, line.split())
            print(*[sample(calls) for _ in range(samples)], file=output, flush=True)


def torch_side(prepare: Callable[[], Work], threads: int = 0) -> Side:
    """Forks, to import PyTorch only once. The parent must never compute: threads do not fork."""

    @contextmanager
    def start() -> Iterator[Server]:
        (request_out, request_in), (answer_out, answer_in) = os.pipe(), os.pipe()
        arguments = (prepare, threads or default_threads(), request_out, answer_in)
        process = multiprocessing.get_context("fork").Process(target=serve, args=arguments)
        process.start()
        os.close(request_out)
        os.close(answer_in)
        with open(request_in, "w") as requests, open(answer_out) as answers:
            try:
                yield Server(process.pid, requests, answers)
            finally:
                process.kill()
                process.join()

    return start


def layouts(sample_rank: int) -> list[torch.memory_format]:
    """Those that PyTorch is tried in."""
    return [torch.contiguous_format] + [torch.channels_last] * (sample_rank == 3)
