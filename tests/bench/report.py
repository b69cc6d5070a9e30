"""Results as Markdown tables and as a chart."""

import math
import re
import statistics
from collections.abc import Callable
from html import escape
from pathlib import Path

from timing import Result

Results = dict[str, Result]
Unit = Callable[[float], str]

TABLE_HEAD = "| | Moonlet | PyTorch | PyTorch ÷ Moonlet |\n|---|--:|--:|--:|"


def _three_digits(number: float) -> str:
    return f"{number:,.{max(0, 2 - math.floor(math.log10(number)))}f}"


def seconds(value: float) -> str:
    scale, name = next(unit for unit in ((1, "s"), (1e-3, "ms"), (0, "µs")) if value >= unit[0])
    return f"{_three_digits(value / (scale or 1e-6))} {name}"


def mebibytes(value: float) -> str:
    return f"{_three_digits(value / 2**20)} MiB"


def row(name: str, result: Result, unit: Unit) -> str:
    return f"| {name} | {unit(result.ours)} | {unit(result.theirs)} | {result.ratio:.2f}× |"


def mean_row(results: Results) -> str:
    mean = statistics.geometric_mean(result.ratio for result in results.values())
    return f"| **geometric mean** | | | **{mean:.2f}×** |"


def write_section(page: Path, key: str, text: str) -> None:
    """Replaces what stands between the page's markers for `key`, or appends them."""
    opening, closing = f"<!-- bench {key} -->", f"<!-- end of bench {key} -->"
    section = f"{opening}\n{text}\n{closing}"
    old = page.read_text() if page.exists() else "# Performance\n"
    new, count = re.subn(f"{opening}.*?{closing}", lambda _: section, old, flags=re.DOTALL)
    page.write_text(new if count else f"{old}\n{section}\n")


def chart(title: str, results: Results) -> str:
    """An SVG bar for each ratio, and a line at PyTorch's speed."""
    width, left, top, pitch, longest = 720, 100, 64, 34, 420
    scale = longest / max(1, *(result.ratio for result in results.values()))
    bottom, parity = top + pitch * len(results), left + scale
    parts = [
        f'<rect width="{width}" height="{bottom + 16}" fill="#fff"/>',
        f'<text x="16" y="28" font-size="16" font-weight="bold">{escape(title)}</text>',
    ]
    for index, (name, result) in enumerate(results.items()):
        y, length = top + pitch * index, scale * result.ratio
        times = f"{seconds(result.ours)} against {seconds(result.theirs)}"
        parts += [
            f'<text x="{left - 10}" y="{y + 21}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{left}" y="{y + 5}" width="{length:.1f}" height="22" fill="#4a7fd4"/>',
            f'<text x="{left + max(length, scale) + 8:.1f}" y="{y + 21}" fill="#666">'
            f'<tspan font-weight="bold" fill="#222">{result.ratio:.1f}×</tspan>'
            f'<tspan dx="8" font-size="11">{times}</tspan></text>',
        ]
    parts += [
        f'<path d="M{parity:.1f} {top - 4}V{bottom}" stroke="#222" stroke-dasharray="4 3"/>',
        f'<text x="{parity:.1f}" y="{top - 10}" text-anchor="middle">PyTorch</text>',
    ]
    return svg(width, bottom + 16, parts)


def svg(width: int, height: int, parts: list[str]) -> str:
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="sans-serif" font-size="13" fill="#222">'
    )
    return "\n".join([opening, *parts, "</svg>", ""])
