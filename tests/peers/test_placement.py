"""Placement on MiniMalloc's problems. MOONLET_MINIMALLOC names a folder of its CSV files."""

import csv
import itertools
import os
from pathlib import Path

import pytest
from harness import run_lua, to_lua

FOLDER = os.environ.get("MOONLET_MINIMALLOC")
PROBLEMS = sorted(Path(FOLDER).glob("*.csv")) if FOLDER else []


@pytest.mark.parametrize("path", PROBLEMS, ids=lambda path: path.name)
def test_within_a_tenth_of_the_bound(path):
    with path.open() as file:
        rows = list(csv.DictReader(file))
    buffers = [[int(row["lower"]), int(row["upper"]) - 1, int(row["size"])] for row in rows]
    offsets = run_lua(f"""
        local _, offsets = ml.planner.place({to_lua(buffers)}, {{ seconds = 5 }})
        return {{ offsets = ml.tensor(offsets, "i64") }}""")["offsets"].tolist()
    arena = bound = 0
    for step in {first for first, _, _ in buffers}:
        live = sorted(
            (offset, offset + size)
            for offset, (first, last, size) in zip(offsets, buffers, strict=True)
            if first <= step <= last
        )
        assert all(below[1] <= above[0] for below, above in itertools.pairwise([(0, 0), *live]))
        arena = max(arena, live[-1][1])
        bound = max(bound, sum(end - start for start, end in live))
    assert arena <= 1.1 * bound
