"""The `ranks` group: one process and two, of one thread each, on the same whole batch."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

import lm_cases
import report
import torch
from lua_source import MOONLET, to_lua
from timing import HERE, Case, Effort, Server, Side, Work, lua_side, medians, torch_side
from torch.nn.parallel import DistributedDataParallel
from workloads import STANDARD, Trainer, Workload

HEAD = (
    "| | 1 rank | 2 ranks | speed-up | apart | PyTorch, 1 | DDP, 2 | speed-up |\n"
    "|---|--:|--:|--:|--:|--:|--:|--:|"
)
MPIRUN = (
    "mpirun --allow-run-as-root --oversubscribe --stdin none --mca plm isolated --mca pml ob1 "
    "--mca btl self,vader --mca oob_tcp_if_include lo --mca ess_base_forward_signals none"
)
LORA_BATCH, LORA_TOKENS = 2, 256

Wrap = Callable[[torch.nn.Module], torch.nn.Module]
Prepare = Callable[[int, Wrap], Work]  # from the number of processes


@dataclass
class _Ranks:
    first: Server
    others: list[IO[str]]  # their requests

    def seconds_per_call(self, samples: int, calls: int) -> list[float]:
        for requests in self.others:
            print(samples, calls, file=requests, flush=True)
        return self.first.seconds_per_call(samples, calls)


def _ours(source: str, ranks: int) -> Side:
    """Each rank reads from a pipe of its own, so that none spins while it waits its turn."""

    @contextmanager
    def start() -> Iterator[_Ranks]:
        script = [MOONLET, HERE / "serve.lua", source]
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            for rank in range(ranks):
                os.mkfifo(f"{folder}/{rank}")
            reading = ["sh", "-c", 'exec "$@" < "$0/$OMPI_COMM_WORLD_RANK"', folder]
            command = [*MPIRUN.split(), "-n", str(ranks), *reading, *script]
            job = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(job.send_signal, signal.SIGCONT)  # the ranks end when their input does
            pipes = [stack.enter_context(open(f"{folder}/{rank}", "w")) for rank in range(ranks)]
            yield _Ranks(Server(job.pid, pipes[0], job.stdout), pipes[1:])

    return start


@dataclass
class _Together:
    servers: list[Server]

    def seconds_per_call(self, samples: int, calls: int) -> list[float]:
        with ThreadPoolExecutor() as pool:
            each = pool.map(lambda one: one.seconds_per_call(samples, calls), self.servers)
            return list(map(max, *each))


def _together(sides: list[Side]) -> Side:
    """Several at once, of which the slowest counts."""

    @contextmanager
    def start() -> Iterator[_Together]:
        with ExitStack() as stack:
            yield _Together([stack.enter_context(side()) for side in sides])

    return start


def _theirs(prepare: Prepare, ranks: int) -> Side:
    def join(meeting_place: str, rank: int) -> Work:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        torch.distributed.init_process_group("gloo", meeting_place, world_size=ranks, rank=rank)
        return prepare(ranks, partial(DistributedDataParallel, gradient_as_bucket_view=True))

    @contextmanager
    def start() -> Iterator[_Together]:
        with tempfile.TemporaryDirectory() as folder:
            place = f"file://{folder}/ranks"
            with _together([torch_side(partial(join, place, r), 1) for r in range(ranks)])() as job:
                yield job

    return start if ranks > 1 else torch_side(partial(prepare, 1, lambda module: module), 1)


def _race(
    work: Callable[[int], str], batch: int, ways: list[Prepare], effort: Effort
) -> list[float]:
    """Of PyTorch's `ways`, the fastest counts. Its sides start last, since a fork would otherwise
    hold the ranks' input open."""
    theirs = [_theirs(way, ranks) for way in ways for ranks in (1, 2)]
    # Several steps in a round, as in training: ranks take longer over the first after a pause.
    effort = replace(effort, round_seconds=max(effort.round_seconds, 1.2))
    whole, half = (f"ml.seed(1) ml.threads(1) return {work(n)}" for n in (batch, batch // 2))
    ours = [_ours(whole, 1), _ours(whole, 2), _together([lua_side(half)] * 2)]
    seconds = medians([*ours, *theirs], effort)
    return [*seconds[:3], min(seconds[3::2]), min(seconds[4::2])]


def _net(workload: Workload, effort: Effort) -> list[float]:
    def prepare(layout: torch.memory_format, ranks: int, wrap: Wrap) -> Work:
        trainer = Trainer(workload, layout)
        trainer.module = wrap(trainer.module)
        return partial(trainer.step, *trainer.batch(workload.batch // ranks))

    def work(batch: int) -> str:
        return f"work.step({to_lua(replace(workload, batch=batch).facts())})"

    ways = [partial(prepare, layout) for layout in workload.layouts()]
    return _race(work, workload.batch, ways, effort)


def _lora(effort: Effort) -> list[float]:
    folder, path = lm_cases.smollm2_folder(), to_lua(lm_cases.gguf_file("smollm2", "q4_0"))

    def prepare(ranks: int, wrap: Wrap) -> Work:
        return lm_cases.peft_step(folder, (LORA_BATCH // ranks, LORA_TOKENS), wrap)

    def work(batch: int) -> str:
        return f"{lm_cases.WORK}.train({path}, {LORA_TOKENS}, nil, {batch})"

    return _race(work, LORA_BATCH, [prepare], replace(effort, rounds=min(effort.rounds, 5)))


def ranks() -> list[Case]:
    resnet = STANDARD["resnet18"]
    lora = f"lora, SmolLM2-135M, {LORA_BATCH} × {LORA_TOKENS} tokens"
    return [Case(str(resnet), partial(_net, resnet)), Case(lora, _lora)]


def row(name: str, seconds: list[float]) -> str:
    def pair(one: float, two: float) -> str:
        return f"{report.seconds(one)} | {report.seconds(two)} | {one / two:.2f}×"

    one, two, apart, *theirs = seconds
    return f"| {name} | {pair(one, two)} | {one / apart:.2f}× | {pair(*theirs)} |"
