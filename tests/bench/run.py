"""Times Moonlet beside PyTorch, and prints Markdown tables.

run.py                        every group
run.py steps layers/conv      one group, and the cases of another with a word "conv..."
run.py --quick steps/mlp      fewer and shorter rounds
run.py --write                also updates the tables and the chart of docs/performance.md
"""

import argparse
import platform
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

sys.path.insert(1, str(Path(__file__).resolve().parents[1] / "peers"))

import budget_cases
import data_cases
import eager_cases
import file_cases
import layer_cases
import lm_cases
import net_cases
import nntrainer_cases
import process_cases
import quant_cases
import rank_cases
import report
import scaling_cases
import text_cases
import torch
from lua_source import ROOT
from timing import Case, Effort, SideError, moonlet_info

FULL, QUICK = Effort(rounds=7, round_seconds=0.1), Effort(rounds=3, round_seconds=0.02)
STEPS_TITLE = "Speed of a training step, relative to PyTorch on the same CPU"
PAGE = ROOT / "docs" / "performance.md"


class Group(NamedTuple):
    title: str
    cases: Callable[[], list[Case]]
    unit: report.Unit = report.seconds
    head: str = report.TABLE_HEAD
    row: Callable[..., str] | None = None  # for a group with columns and results of its own
    chart: tuple[str, Callable[..., str]] | None = None  # its file under docs/, and what draws it


GROUPS = {
    "steps": Group(
        "Training steps",
        net_cases.steps,
        chart=("performance.svg", partial(report.chart, STEPS_TITLE)),
    ),
    "sizes": Group("Training steps at other sizes", net_cases.sizes),
    "threads": Group("One thread and two", net_cases.threads),
    "c": Group("Training steps from C", net_cases.c),
    "fit": Group("One epoch with its data", net_cases.fit),
    "nntrainer": Group(
        "A step of a run from NNTrainer's files",
        nntrainer_cases.nntrainer,
        head=nntrainer_cases.HEAD,
        row=nntrainer_cases.row,
    ),
    "predict": Group("Inference", net_cases.predict),
    "compile": Group("Building, compiling and the first step", net_cases.first_steps),
    "start": Group("Process start to the end of the first step", process_cases.start),
    "memory": Group("Peak resident memory in training", process_cases.memory, report.mebibytes),
    "budgets": Group(
        "Memory budgets",
        budget_cases.budgets,
        head=budget_cases.HEAD,
        row=budget_cases.row,
        chart=("budgets.svg", budget_cases.chart),
    ),
    "files": Group("Saving and loading", file_cases.files),
    "data": Group(
        "Loading data, against pandas and torchvision",
        data_cases.data,
        head=report.TABLE_HEAD.replace("PyTorch", "peer"),
    ),
    "layers": Group("Layers, forward and backward", layer_cases.layers),
    "quant": Group(
        quant_cases.TITLE, quant_cases.quant, head=quant_cases.TABLE_HEAD, row=quant_cases.row
    ),
    "lora": Group(
        "LoRA on SmolLM2-135M", lm_cases.lora, head=lm_cases.LORA_HEAD, row=lm_cases.lora_row
    ),
    "ranks": Group("One rank and two", rank_cases.ranks, head=rank_cases.HEAD, row=rank_cases.row),
    "generate": Group(
        "Generation", lm_cases.generate, head=lm_cases.GENERATE_HEAD, row=lm_cases.generate_row
    ),
    "text": Group("Tokenizers", text_cases.text, head=text_cases.HEAD),
    "scaling": Group(
        "At ten times the size",
        scaling_cases.scaling,
        head=scaling_cases.HEAD,
        row=scaling_cases.row,
    ),
    "eager": Group("Tensor calls from Lua", eager_cases.eager),
}


def machine() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    info = moonlet_info()
    return (
        f"{names[0] if names else platform.machine()}, {info['threads']} threads. "
        f"Moonlet {info['version']} ({info['isa']}), PyTorch {torch.__version__}."
    )


def select(choices: list[str]) -> dict[str, list[Case]]:
    """The cases to run, by group."""
    wanted: dict[str, list[str]] = {}
    for choice in choices or GROUPS:
        key, _, part = choice.partition("/")
        if key not in GROUPS:
            sys.exit(f"no group '{key}'; there are {', '.join(GROUPS)}")
        wanted.setdefault(key, []).append(part)
    selected = {}
    for key, parts in wanted.items():
        pattern = re.compile(f"(?<![a-z])({'|'.join(map(re.escape, parts))})")
        selected[key] = [case for case in GROUPS[key].cases() if pattern.search(case.name)]
        if not selected[key]:
            sys.exit(f"no case of '{key}' has a word that starts with {' or '.join(parts)}")
    return selected


def run_group(group: Group, cases: list[Case], effort: Effort) -> tuple[str, report.Results]:
    """Prints the group's table as it grows, and gives it with the results of the cases that ran."""
    lines, results = [], {}

    def show(line: str) -> None:
        lines.append(line)
        print(line, flush=True)

    print(f"\n## {group.title}\n")
    show(group.head)
    row = group.row or partial(report.row, unit=group.unit)
    for case in cases:
        try:
            results[case.name] = case.measure(effort)
            show(row(case.name, results[case.name]))
        except SideError:
            show(f"| {case.name} | failed | | |")
    if len(results) == len(cases) > 1 and not group.row:
        show(report.mean_row(results))
    return "\n".join(lines), results


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("choices", nargs="*", metavar="GROUP[/NAME]", help=", ".join(GROUPS))
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    if arguments.write and any("/" in choice for choice in arguments.choices):
        parser.error("--write takes whole groups")
    selected, failed = select(arguments.choices), False
    print(machine())
    if arguments.write:
        report.write_section(PAGE, "machine", machine())
    for key, cases in selected.items():
        table, results = run_group(GROUPS[key], cases, QUICK if arguments.quick else FULL)
        if len(results) < len(cases):
            failed = True
        elif arguments.write:
            report.write_section(PAGE, key, table)
            if GROUPS[key].chart:
                name, draw = GROUPS[key].chart
                PAGE.with_name(name).write_text(draw(results))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
