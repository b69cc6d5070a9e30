"""Logits and generation against transformers, on small random models and on SmolLM2."""

import pytest
import torch
import transformers
from harness import run_lua
from huggingface_hub import snapshot_download
from lua_source import to_lua

SIZES = {
    "vocab_size": 4100,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 400,
}


def rope(kind, **numbers):
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 5000.0, **numbers}}


CASES = {
    "llama": ("llama", SIZES),
    "tied, with biases": ("llama", SIZES | {"tie_word_embeddings": True, "attention_bias": True}),
    "wide heads": ("llama", SIZES | {"head_dim": 40}),
    "linear scaling": ("llama", SIZES | rope("linear", factor=4.0)),
    "llama3 scaling": (
        "llama",
        SIZES
        | rope(
            "llama3",
            factor=8.0,
            low_freq_factor=1.0,
            high_freq_factor=4.0,
            original_max_position_embeddings=64,
        ),
    ),
    "qwen2": ("qwen2", SIZES),
    "yarn scaling": (
        "qwen2",
        SIZES | rope("yarn", factor=4.0, original_max_position_embeddings=100),
    ),
    "qwen3": ("qwen3", SIZES | {"head_dim": 32}),
    "qwen3_moe": (
        "qwen3_moe",
        SIZES
        | {
            "num_experts": 6,
            "num_experts_per_tok": 2,
            "moe_intermediate_size": 32,
            "norm_topk_prob": True,
        },
    ),
    "gpt2": (
        "gpt2",
        {"vocab_size": 4100, "n_embd": 64, "n_layer": 2, "n_head": 4, "n_positions": 400},
    ),
}


def random_model(kind, options):
    config = transformers.AutoConfig.for_model(kind, **options, bos_token_id=1, eos_token_id=2)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    with torch.no_grad():
        for name, weight in model.named_parameters():
            is_gain = weight.dim() == 1 and name.endswith("weight")
            weight.normal_(float(is_gain), 0.15)
    return model


def check_against(model, folder, ids, tolerance):
    got = run_lua(
        f"""local lm = ml.lm.load({to_lua(str(folder))})
        local ids = given.ids:totable()
        local made = lm:generate(ids, {{ max_tokens = 12, stop = false }})
        made = ml.tensor(made, "i64")
        return {{ logits = lm:logits(ids), made = made, perplexity = lm:perplexity(ids) }}""",
        ids=ids,
    )
    with torch.no_grad():
        expected = model(ids[None], labels=ids[None])
        continued = model(torch.cat([ids, got["made"]])[None]).logits[0, len(ids) - 1 : -1]
    assert (got["logits"] - expected.logits[0]).abs().max() < tolerance
    assert got["perplexity"].log().item() == pytest.approx(expected.loss.item(), abs=1e-3)
    chosen = continued.gather(1, got["made"][:, None])[:, 0]
    assert (continued.max(1).values - chosen).max() < tolerance


@pytest.mark.parametrize("case", CASES)
def test_architecture(case, tmp_path):
    model = random_model(*CASES[case])
    model.save_pretrained(tmp_path, max_shard_size="1MB")
    check_against(model, tmp_path, torch.randint(4100, (150,)), 1e-3)


def test_smollm2():
    folder = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        allow_patterns=["*.json", "*.txt", "model.safetensors"],
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    text = "The tide comes in twice a day, because the moon pulls on the sea and on the earth."
    ids = transformers.AutoTokenizer.from_pretrained(folder)(text).input_ids
    check_against(model, folder, torch.tensor(ids), 0.02)
