"""The `budgets` group: peak memory and time under budgets, against our own unbudgeted step."""

import subprocess
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import report
from lua_source import MOONLET, to_lua
from process_cases import peak_bytes
from timing import HERE, Case, Effort, race
from workloads import STANDARD, Workload

MIB = 2**20
# On the build's disk, since the system's temporary folder may be in memory.
SWAP = str(MOONLET.parent)

CURVES = {
    "resnet18": ("resnet18", {}, (215, 200, 190)),
    "resnet18 with swap": ("resnet18", {"swap": SWAP}, (160, 128, 96, 64)),
    "gpt": ("gpt", {}, (80, 72, 64, 56)),
}
COLOURS = ("#4a7fd4", "#d4762c", "#3b9a5c")
HEAD = (
    "| | planned | peak resident | step | ÷ no budget | written in a step |\n"
    "|---|--:|--:|--:|--:|--:|"
)


class Point(NamedTuple):
    budget: float  # in MiB
    slowdown: float
    curve: str = ""
    cells: tuple[str, ...] = ()


def _planned(workload: Workload) -> list[int]:
    net = to_lua(workload.facts())
    source = f"local p = dofile({to_lua(str(HERE / 'work.lua'))}).plan({net})"
    printed = subprocess.check_output([MOONLET, "-e", f"{source} print(p.peak, p.written)"])
    return [int(word) for word in printed.split()]


def _measure(curve: str, name: str, settings: dict[str, Any], effort: Effort) -> Point:
    workload = replace(STANDARD[name], settings=settings)
    times = race(workload.ours("step"), [STANDARD[name].ours("step")], effort)
    planned, written = _planned(workload)
    cells = (
        report.mebibytes(planned),
        report.mebibytes(peak_bytes(workload.ours("step"))),
        report.seconds(times.ours),
        f"{1 / times.ratio:.2f}×",
        report.mebibytes(written) if written else "",
    )
    return Point(settings.get("memory", 0) / MIB, 1 / times.ratio, curve, cells)


def row(name: str, point: Point) -> str:
    return f"| {name} | {' | '.join(point.cells)} |"


def chart(results: dict[str, Point]) -> str:
    """Time against budget, a line for each curve."""
    curves = {curve: [p for p in results.values() if p.curve == curve] for curve in CURVES}
    width, height, left, right, top, bottom = 720, 340, 60, 690, 50, 290
    most_time = max(2.0, *(p.slowdown for points in curves.values() for p in points))

    def place(point: Point) -> tuple[float, float]:
        x = left + (right - left) * point.budget / 240
        return x, bottom - (bottom - top) * (point.slowdown - 0.8) / (most_time - 0.8)

    parts = [
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        '<text x="16" y="28" font-size="16" font-weight="bold">'
        "Time of a step under a budget, relative to none</text>",
    ]
    for step in range(2, int(most_time * 2) + 1):
        y = place(Point(0, step / 2))[1]
        parts.append(f'<path d="M{left} {y:.1f}H{right}" stroke="#ddd"/>')
        parts.append(f'<text x="{left - 8}" y="{y + 4:.1f}" text-anchor="end">{step / 2}×</text>')
    for budget in range(0, 241, 40):
        x = place(Point(budget, 1))[0]
        parts.append(
            f'<text x="{x:.1f}" y="{bottom + 22}" text-anchor="middle">{budget} MiB</text>'
        )
    for (label, points), colour in zip(curves.items(), COLOURS, strict=True):
        places = [place(point) for point in points]
        line = " ".join(f"{x:.1f},{y:.1f}" for x, y in places)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{colour}"/>' for x, y in places]
        x, y = places[-1]
        corner = f'x="{x - 10:.1f}" y="{y - 6:.1f}" text-anchor="end"'
        parts.append(f'<text {corner} fill="{colour}">{label}</text>')
    return report.svg(width, height, parts)


def budgets() -> list[Case]:
    cases = [
        Case(f"{curve}, {size} MiB", partial(_measure, curve, name, more | {"memory": size * MIB}))
        for curve, (name, more, sizes) in CURVES.items()
        for size in sizes
    ]
    halves = {"precision": "f16"}
    return cases + [
        Case(f"{name} in f16, no budget", partial(_measure, "", name, halves))
        for name in ("resnet18", "mobilenet")
    ]
