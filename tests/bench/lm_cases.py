"""The `lora` and `generate` groups: SmolLM2-135M and a wide model, quantized.

IK_LLAMA names ik_llama.cpp's CMake build folder, with llama-bench built; without it that peer is
left out. The GGUF files are made once, in the build folder.
"""

import json
import os
import statistics
import subprocess
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import report
import torch
from lua_source import MOONLET, to_lua
from process_cases import resident_peak
from timing import HERE, Case, Effort, Side, Work, default_threads, lua_side, torch_side

PEER = os.environ.get("IK_LLAMA")
TOKENS, PROMPT, DECODED, BUDGET = 512, 256, 64, "120MiB"
WORK = f"dofile({to_lua(str(HERE / 'lm_work.lua'))})"
LORA_HEAD = "| | tokens/s | ÷ PyTorch | peak resident |\n|---|--:|--:|--:|"
GENERATE_HEAD = "| tokens/s | Moonlet | ik_llama.cpp | Moonlet ÷ ik |\n|---|--:|--:|--:|"


@cache
def smollm2_folder() -> str:
    from huggingface_hub import snapshot_download

    wanted = ["*.json", "*.txt", "model.safetensors"]
    return snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=wanted)


def gguf_file(model: str, dtype: str) -> str:
    path = str(MOONLET.parent / f"{model}-{dtype}.gguf")
    if not Path(path).exists():
        if model == "wide":
            command = ["-e", f"{WORK}.write_wide({to_lua(path)}, {to_lua(dtype)})"]
        else:
            command = ["quantize", smollm2_folder(), path, "--type", dtype]
        subprocess.run([MOONLET, *command], check=True, stdout=subprocess.DEVNULL)
    return path


def _ours(function: str, *arguments: object) -> Side:
    return lua_side(f"return {WORK}.{function}({', '.join(map(to_lua, arguments))})")


def peft_step(
    folder: str,
    shape: tuple[int, int] = (1, TOKENS),
    wrap: Callable[[torch.nn.Module], torch.nn.Module] = lambda module: module,
) -> Work:
    import peft
    import transformers

    transformers.logging.disable_progress_bar()
    base = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    config = peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear")
    model = wrap(peft.get_peft_model(base, config))
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=1e-6, fused=True)
    ids = torch.randint(base.config.vocab_size, shape)

    def step() -> None:
        optimizer.zero_grad()
        model(ids, labels=ids, use_cache=False).loss.backward()
        optimizer.step()

    return step


class Training(NamedTuple):
    rate: float
    ratio: float
    peak: int


@cache
def _race_training(rounds: int) -> list[Training]:
    path = gguf_file("smollm2", "q4_0")
    theirs = torch_side(partial(peft_step, smollm2_folder()))
    with (
        theirs() as peer,
        _ours("train", path, TOKENS)() as free,
        _ours("train", path, TOKENS, BUDGET)() as bound,
    ):
        servers = (peer, free, bound)
        warm_then_timed = [
            [s.seconds_per_call(1, 1)[0] for s in servers] for _ in range(rounds + 1)
        ]
        rates = [
            TOKENS / statistics.median(side) for side in zip(*warm_then_timed[1:], strict=True)
        ]
        return [
            Training(rate, rate / rates[0], resident_peak(s))
            for rate, s in zip(rates, servers, strict=True)
        ]


def _training(index: int, effort: Effort) -> Training:
    return _race_training(min(effort.rounds, 3))[index]


def lora() -> list[Case]:
    names = ("PyTorch with PEFT, fp32", "Moonlet, Q4_0", f"Moonlet, Q4_0, in {BUDGET}")
    return [Case(name, partial(_training, index)) for index, name in enumerate(names)]


def lora_row(name: str, result: Training) -> str:
    return f"| {name} | {result.rate:.0f} | {result.ratio:.2f}× | {report.mebibytes(result.peak)} |"


def _peer_rate(path: str, prompt: int, decoded: int, repacked: bool) -> float:
    options = {
        "-m": path,
        "-p": prompt,
        "-n": decoded,
        "-t": default_threads(),
        "-r": 2,
        "-rtr": int(repacked),
        "-o": "json",
    }
    command = [f"{PEER}/bin/llama-bench", *(str(word) for pair in options.items() for word in pair)]
    printed = subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True)
    return statistics.median(json.loads(printed[printed.index("[") :])[0]["samples_ts"])


def _generation(
    model: str, dtype: str, prompt: int, decoded: int, _: Effort
) -> tuple[float, float]:
    """Our turns come before, between and after the peer's two ways, of which the faster counts."""
    path = gguf_file(model, dtype)
    with _ours("generate", path, prompt or 1, decoded or 1)() as server:
        seconds, theirs = server.seconds_per_call(2, 1)[1:], [0.0]
        for repacked in (False, True):
            theirs += [_peer_rate(path, prompt, decoded, repacked)] if PEER else []
            seconds += server.seconds_per_call(1, 1)
    return (prompt + decoded) / statistics.median(seconds), max(theirs)


def generate() -> list[Case]:
    models = [("smollm2", "q4_0"), ("wide", "q4_0"), ("wide", "q4_k"), ("wide", "q6_k")]
    return [
        Case(f"{model}, {dtype.upper()}, {work}", partial(_generation, model, dtype, *sizes))
        for model, dtype in models
        for work, sizes in (("prompt", (PROMPT, 0)), ("decoding", (0, DECODED)))
    ]


def generate_row(name: str, rates: tuple[float, float]) -> str:
    ours, theirs = rates
    peer = f"{theirs:.0f} | {ours / theirs:.2f}×" if theirs else " | "
    return f"| {name} | {ours:.0f} | {peer} |"
