"""The groups that measure whole processes, each started afresh."""

import re
import statistics
import sys
import time
from functools import partial
from pathlib import Path

from lua_source import ROOT
from timing import HERE, Case, Effort, Result, Server, Side, default_threads, program_side
from workloads import STANDARD, Workload

MEMORY_STEPS = 3


def _fresh_pytorch(workload: Workload) -> list[Side]:
    python = ["env", f"PYTHONPATH={ROOT / 'tests' / 'peers'}", sys.executable]
    command = [*python, HERE / "workloads.py", workload.name]
    threads = str(default_threads())
    return [program_side(*command, str(layout), threads) for layout in workload.layouts()]


def _seconds_to_first_step(side: Side) -> float:
    began = time.perf_counter()
    with side() as server:
        server.seconds_per_call(1, 1)
        return time.perf_counter() - began


def _start(workload: Workload, effort: Effort) -> Result:
    sides = (workload.ours("step"), _fresh_pytorch(workload)[0])
    rounds = [list(map(_seconds_to_first_step, sides)) for _ in range(effort.rounds)]
    return Result(*map(statistics.median, zip(*rounds, strict=True)))


def start() -> list[Case]:
    return [Case("mlp", partial(_start, STANDARD["mlp"]))]


def resident_peak(server: Server) -> int:
    """As /usr/bin/time has it. A child's rusage would count this process, which it forked from."""
    status = Path(f"/proc/{server.pid}/status").read_text()
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0])


def peak_bytes(side: Side) -> int:
    with side() as server:
        server.seconds_per_call(1, MEMORY_STEPS)
        return resident_peak(server)


def _memory(workload: Workload, _: Effort) -> Result:
    return Result(peak_bytes(workload.ours("step")), min(map(peak_bytes, _fresh_pytorch(workload))))


def memory() -> list[Case]:
    return [Case(name, partial(_memory, workload)) for name, workload in STANDARD.items()]
