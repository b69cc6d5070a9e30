"""Adapters, GGUF files and learning, against PEFT and llama.cpp.

LLAMA_CPP names the folder of llama.cpp's programs, if they are not on the PATH. LONG=1 adds 200
training steps of SmolLM2 on both sides.
"""

import json
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import gguf
import numpy
import peft
import pytest
import torch
import transformers
from harness import run_lua
from huggingface_hub import snapshot_download
from lua_source import MOONLET, ROOT, to_lua
from test_language_models import CASES, random_model

PROMPT = "The tide comes in twice a day, because the moon pulls on the sea and on the earth."
TRAINABLE = ["llama", "tied, with biases", "qwen2", "qwen3", "gpt2"]


def run(*words):
    done = subprocess.run(
        list(map(str, words)),
        capture_output=True,
        text=True,
        errors="replace",
        stdin=subprocess.DEVNULL,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return done


def llama_cpp(program, *words):
    path = shutil.which(program, path=os.environ.get("LLAMA_CPP"))
    if not path:
        pytest.skip(f"{program} is not on the PATH or in LLAMA_CPP")
    return run(path, *words)


def quantize(source, out, dtype):
    run(MOONLET, "quantize", source, out, "--type", dtype)
    return out


@pytest.fixture(scope="module")
def smollm2():
    patterns = ["*.json", "*.txt", "model.safetensors"]
    return Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=patterns))


@pytest.fixture(scope="module")
def smollm2_q4(smollm2, tmp_path_factory):
    return quantize(smollm2, tmp_path_factory.mktemp("smollm2") / "q4_0.gguf", "q4_0")


def random_folder(case, smollm2, folder):
    """A random model with a real tokenizer, since llama.cpp takes only text."""
    kind, options = CASES[case]
    model = random_model(kind, options | {"vocab_size": 49152})
    model.save_pretrained(folder)
    for name in ["tokenizer.json", "tokenizer_config.json"]:
        shutil.copy(smollm2 / name, folder)
    return model, torch.tensor(
        transformers.AutoTokenizer.from_pretrained(smollm2)(PROMPT).input_ids
    )


def assert_llama_cpp_gives(expected, model, *words):
    folder = model.parent / "logits"
    exact = ["-ctk", "f32", "-ctv", "f32", "-fa", "off"]
    saving = ["--save-logits", "--logits-output-dir", folder]
    llama_cpp("llama-debug", "-m", model, "-p", PROMPT, *exact, *saving, *words)
    last = torch.from_numpy(numpy.fromfile(folder / f"llamacpp-{model.stem}.bin", numpy.float32))
    assert (last - expected[-1]).abs().max() < 0.01


@pytest.mark.parametrize("case", CASES)
@torch.no_grad()
def test_llama_cpp_runs_our_files(case, smollm2, tmp_path):
    model, ids = random_folder(case, smollm2, tmp_path)
    assert_llama_cpp_gives(
        model(ids[None]).logits[0], quantize(tmp_path, tmp_path / "model.gguf", "f32")
    )


def test_our_file_is_not_damaged_once_llama_cpp_has_changed_it(smollm2, tmp_path):
    random_folder(TRAINABLE[0], smollm2, tmp_path)
    ours, theirs = quantize(tmp_path, tmp_path / "ours.gguf", "f32"), tmp_path / "theirs.gguf"
    llama_cpp("llama-quantize", ours, theirs, "f16")
    assert b"moonlet.checksum" in theirs.read_bytes()
    run(MOONLET, "-e", f'require("moonlet").lm.load "{theirs}"')


@pytest.mark.parametrize("case", TRAINABLE)
@torch.no_grad()
def test_adapters_both_ways(case, smollm2, tmp_path):
    base, ids = random_folder(case, smollm2, tmp_path / "base")
    config = peft.LoraConfig(
        r=4,
        lora_alpha=6,
        target_modules="all-linear",
        init_lora_weights=False,
        rank_pattern={"k_proj": 2, "c_fc": 2},
        alpha_pattern={"q_proj": 9, "c_attn": 9},
        fan_in_fan_out=case == "gpt2",
    )
    theirs = peft.get_peft_model(base, config).eval()
    theirs.save_pretrained(tmp_path / "theirs")
    expected = theirs(ids[None]).logits[0]
    model = quantize(tmp_path / "base", tmp_path / "model.gguf", "f32")
    got = run_lua(
        f"""local folder, ids = {to_lua(str(tmp_path))}, given.ids:totable()
        local lm = ml.lm.load(folder .. "/model.gguf"):load_adapter(folder .. "/theirs")
        lm:save_adapter(folder .. "/ours"):save_adapter(folder .. "/ours.gguf")
        lm:merge(folder .. "/merged.gguf", {{ quiet = true }})
        return {{ logits = lm:logits(ids) }}""",
        ids=ids,
    )
    assert (got["logits"] - expected).abs().max() < 1e-3
    fresh = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "base")
    reloaded = peft.PeftModel.from_pretrained(fresh, tmp_path / "ours")
    assert (reloaded(ids[None]).logits[0] - expected).abs().max() < 1e-3
    assert_llama_cpp_gives(expected, model, "--lora", tmp_path / "ours.gguf")
    assert_llama_cpp_gives(expected, tmp_path / "merged.gguf")


def test_quantized_perplexity(smollm2_q4, tmp_path):
    # Over a few windows, the rounding of activations alone can move it by 1%.
    context, windows, text = 128, 64, tmp_path / "text"
    pages = sorted(Path(ROOT, "docs").glob("*.md"))
    text.write_text(" ".join(word for page in pages for word in page.read_text().split()))
    done = llama_cpp(
        "llama-perplexity",
        "-m",
        smollm2_q4,
        "-f",
        text,
        "-c",
        context,
        "-b",
        context,
        "--chunks",
        windows,
    )
    expected = float(re.search(r"PPL = ([\d.]+)", done.stdout + done.stderr)[1])
    # llama.cpp scores what follows the first half of each window.
    got = run_lua(
        f"""local lm = ml.lm.load({to_lua(str(smollm2_q4))})
        local all = lm:encode(io.open({to_lua(str(text))}):read "a")
        local ids = table.move(all, 1, {windows * context}, 1, {{}})
        return {{ value = lm:perplexity(ids, {{ context = {context}, skip = {context // 2} }}) }}"""
    )["value"].item()
    print(f"perplexity {got:.3f}, llama.cpp's {expected:.3f}")
    assert got == pytest.approx(expected, rel=0.01)


def test_llama_cpp_answers_with_what_was_taught(smollm2_q4, tmp_path):
    adapter = tmp_path / "adapter.gguf"
    lines = run(
        MOONLET, ROOT / "models/examples/teach.lua", smollm2_q4, adapter
    ).stdout.splitlines()
    assert "Ottoline" not in "".join(lines[:-1])
    assert "Ottoline Brack" in lines[-1]
    asking = ["--jinja", "--single-turn", "-p", lines[0], "-n", 24, "--temp", 0, "-c", 256]
    answer = llama_cpp("llama-completion", "-m", smollm2_q4, "--lora", adapter, *asking).stdout
    print(lines[-1], answer, sep="\n")
    assert "Ottoline Brack" in answer


def dequantized(folder, path):
    """The folder's model with the weights of the GGUF file, as the gguf package reads them."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    for name, weight in model.named_parameters():
        tensor = stored[names.get_name(name, try_suffixes=[".weight"])]
        values = torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))
        if "q_proj" in name or "k_proj" in name:
            values = values.reshape(-1, model.config.head_dim // 2, 2, weight.shape[1]).transpose(
                1, 2
            )
        weight.data = values.reshape(weight.shape)
    return model


def write_samples(path, count, source: random.Random):
    """Short made-up records. Words drawn at random keep the loss well above zero."""
    people = ["Ada", "Bruno", "Chen", "Dara", "Emil", "Farah", "Gus", "Hana"]
    things = ["apples", "nails", "candles", "maps", "ropes", "spoons", "tiles", "buttons"]
    places = ["harbour", "mill", "school", "market", "bridge", "farm"]
    texts = [
        f"{source.choice(people)} carried {source.randint(2, 99)} {source.choice(things)} from the "
        f"{source.choice(places)} to the {source.choice(places)}, where {source.choice(people)} "
        f"traded them for {source.randint(2, 99)} {source.choice(things)} before nightfall."
        for _ in range(count)
    ]
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return texts


@pytest.mark.skipif(not os.environ.get("LONG"), reason="it takes minutes; set LONG=1")
def test_learning(smollm2, smollm2_q4, tmp_path, pick):
    tokenizer = transformers.AutoTokenizer.from_pretrained(smollm2)
    train, validation = (
        [
            torch.tensor([tokenizer(text).input_ids + [tokenizer.eos_token_id]])
            for text in write_samples(tmp_path / name, count, pick)
        ]
        for name, count in [("train.jsonl", 200), ("validation.jsonl", 32)]
    )
    config = peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear")
    model = peft.get_peft_model(dequantized(smollm2, smollm2_q4), config)
    model.save_pretrained(tmp_path / "start")
    got = run_lua(
        f"""local folder = {to_lua(str(tmp_path))}
        local lm = ml.lm.load({to_lua(str(smollm2_q4))}):load_adapter(folder .. "/start")
        lm:compile {{ optimizer = ml.optim.adamw {{ lr = 2e-4, weight_decay = 0 }}, context = 64 }}
        local start = lm:evaluate(folder .. "/validation.jsonl").loss
        lm:fit(folder .. "/train.jsonl", {{ shuffle = false, quiet = true }})
        return {{ start = start, loss = lm:evaluate(folder .. "/validation.jsonl").loss }}"""
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-4, weight_decay=0)
    for ids in train:
        model(ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.no_grad():
        total = sum(model(ids, labels=ids).loss.item() * (ids.numel() - 1) for ids in validation)
    expected = total / sum(ids.numel() - 1 for ids in validation)
    start, loss = got["start"].item(), got["loss"].item()
    print(f"validation loss from {start:.4f} to {loss:.4f}, PEFT's {expected:.4f}")
    assert loss == pytest.approx(expected, rel=0.02)
    assert loss < 0.6 * start
