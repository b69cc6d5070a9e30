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
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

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
        os.write(self.requests.fileno(), f"{samples} {calls}\n".encode())
        answer = self.answers.readline()
        if not answer:
            raise SideError("a side ended early")
        os.kill(self.pid, signal.SIGSTOP)
        return [float(seconds) / calls for seconds in answer.split()]


Side = Callable[[], AbstractContextManager[Server]]


@dataclass
class Row:
    name: str
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


@dataclass
class Case:
    name: str
    ours: Side
    theirs: Sequence[Side]  # the fastest counts

    def measure(self, effort: Effort) -> Row:
        with ExitStack() as stack:
            sides = (self.ours, *self.theirs)
            turns = [_warm_up(stack.enter_context(side()), effort) for side in sides]
            rounds = [[turn() for turn in turns] for _ in range(effort.rounds)]
        ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
        return Row(self.name, ours, min(theirs))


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


def lua_side(source: str) -> Side:
    """`source` sees `ml`, `nn` and `work` (work.lua), and returns the function to time."""
    return program_side(MOONLET, HERE / "serve.lua", source)


def _serve(prepare: Callable[[], Work], requests: int, answers: int) -> None:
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


def torch_side(prepare: Callable[[], Work]) -> Side:
    """Forks, to import PyTorch only once. The parent must never compute: threads do not fork."""

    @contextmanager
    def start() -> Iterator[Server]:
        (request_out, request_in), (answer_out, answer_in) = os.pipe(), os.pipe()
        arguments = (prepare, request_out, answer_in)
        process = multiprocessing.get_context("fork").Process(target=_serve, args=arguments)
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
