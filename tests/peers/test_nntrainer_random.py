"""The adapter's random numbers against those of GNU's C++ library, which NNTrainer draws from."""

import shutil
import subprocess
from pathlib import Path

import pytest

RUNTIME = Path(__file__).resolve().parents[2] / "runtime"
PROGRAM = """
#include <algorithm>
#include <cassert>
#include <numeric>
#include <random>
#include <vector>
extern "C" {
#include "nntrainer/twister.h"
}

static std::mt19937 theirs(0);
static twister ours;

template <class Distribution> void compare(Distribution draw, twister_spread spread, int count) {
  std::vector<float> values(count);
  twister_fill(&ours, &spread, values.data(), count);
  for (float value : values)
    assert(value == draw(theirs));
}

int main() {
  for (int count : {1, 2, 3, 16, 17, 1000, 65534, 65535, 65536, 65537, 1000001}) {
    compare(std::uniform_real_distribution<float>(-0.3f, 0.3f), {false, 0.3f}, count);
    compare(std::normal_distribution<float>(0, 0.7f), {true, 0.7f}, count);
    std::vector<int64_t> got(count);
    std::iota(got.begin(), got.end(), 0);
    std::vector<int64_t> wanted = got;
    twister_shuffle(&ours, got.data(), count);
    std::shuffle(wanted.begin(), wanted.end(), theirs);
    assert(got == wanted);
  }
}
"""


@pytest.mark.skipif(not shutil.which("g++"), reason="no g++")
def test_same_numbers_and_orders(tmp_path):
    (tmp_path / "compare.cpp").write_text(PROGRAM)
    sources = ["compare.cpp", "-x", "c", RUNTIME / "nntrainer" / "twister.c"]
    folders = [f"-I{RUNTIME}", f"-I{RUNTIME.parent}"]
    subprocess.run(["g++", *folders, *sources, "-o", "compare"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "compare"], check=True)
