"""The `scaling` group: the jobs of scaling.lua, at their usual size and at ten times that."""

import subprocess
from functools import partial
from typing import NamedTuple

import report
from lua_source import MOONLET, ROOT
from timing import HERE, Case, Effort

HEAD = (
    "| | size | time | at 10× | growth | memory | at 10× | growth |\n"
    "|---|--:|--:|--:|--:|--:|--:|--:|"
)
ENOUGH_SECONDS = 0.5


class Cost(NamedTuple):
    seconds: float
    peak: float


class Growth(NamedTuple):
    size: int
    usual: Cost
    tenfold: Cost


def _lines(*arguments: str) -> list[list[str]]:
    command = [MOONLET, HERE / "scaling.lua", *arguments]
    output = subprocess.check_output(command, cwd=ROOT, text=True)
    return [line.split("\t") for line in output.splitlines()]


def _least_cost(name: str, size: int, effort: Effort) -> Cost:
    costs: list[Cost] = []
    while len(costs) < effort.rounds and sum(cost.seconds for cost in costs) < ENOUGH_SECONDS:
        costs.append(Cost(*map(float, _lines(name, str(size))[0])))
    return min(costs)


def _measure(name: str, size: int, effort: Effort) -> Growth:
    return Growth(size, _least_cost(name, size, effort), _least_cost(name, 10 * size, effort))


def row(name: str, growth: Growth) -> str:
    units = (report.seconds, report.mebibytes)
    cells = [
        f"{unit(usual)} | {unit(tenfold)} | {tenfold / usual:.1f}×"
        for unit, usual, tenfold in zip(units, growth.usual, growth.tenfold, strict=True)
    ]
    return f"| {name} | {growth.size:,} | {' | '.join(cells)} |"


def scaling() -> list[Case]:
    return [Case(name, partial(_measure, name, int(size))) for name, size in _lines()]
