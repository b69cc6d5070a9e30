"""Ids against those of tokenizers, sentencepiece, transformers and llama.cpp.

LLAMA_CPP names a folder with llama.cpp's programs, and LLAMA_CPP_MODELS the `models` folder of its
source, which holds published vocabularies and chat templates.
"""

import json
import os
import shutil
import subprocess
from functools import cache
from itertools import pairwise
from pathlib import Path

import jinja2
import pytest
import sentencepiece
import text_families as families
from lua_source import MOONLET
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

TOKENIZE = shutil.which("llama-tokenize", path=os.environ.get("LLAMA_CPP"))
MODELS = os.environ.get("LLAMA_CPP_MODELS")
EXPORTED = ["smollm2", "gpt2", "llama3", "qwen2", "llama2"]
needs_models = pytest.mark.skipif(not MODELS, reason="LLAMA_CPP_MODELS is not set")


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    return cache(lambda name: families.make_folder(name, tmp_path_factory.mktemp(name)))


def ask(path, texts=(), **request):
    request |= {"path": str(path), "texts": [text.encode().hex() for text in texts]}
    script = Path(__file__).with_name("encode_text.lua")
    answer = subprocess.check_output([MOONLET, script], input=json.dumps(request).encode())
    return json.loads(answer.decode(errors="replace"))


def check_ids(path, folder, texts, decode=True):
    theirs, plain = (Tokenizer.from_file(str(folder / "tokenizer.json")) for _ in range(2))
    plain.encode_special_tokens = True
    for text, ours in zip(texts, ask(path, texts), strict=True):
        ids = theirs.encode(text, add_special_tokens=False).ids
        assert ours["ids"] == ids, ascii(text[:200])
        assert ours["plain"] == plain.encode(text, add_special_tokens=False).ids, ascii(text[:200])
        assert not decode or ours["decoded"] == theirs.decode(ids, skip_special_tokens=False)


@pytest.mark.parametrize("name", [*families.PUBLISHED, *families.BYTE_LEVEL, *families.SCORED])
def test_folder(name, folder_of, pick):
    folder = folder_of(name)
    check_ids(folder, folder, families.random_texts(pick, 2000), decode=name in EXPORTED)


@pytest.mark.parametrize("name", EXPORTED)
def test_gguf(name, folder_of, pick, tmp_path):
    path = tmp_path / "vocab.gguf"
    ask(folder_of(name), export=str(path))
    check_ids(path, folder_of(name), families.random_texts(pick, 500))


@pytest.mark.skipif(not TOKENIZE, reason="llama-tokenize is not on the PATH or in LLAMA_CPP")
@pytest.mark.parametrize("name", EXPORTED)
def test_llama_cpp_reads_our_gguf(name, folder_of, tmp_path):
    text = families.corpus()[:20000] + "<|endoftext|>It's 12345  日本語 😀<think>\n\n x"
    (tmp_path / "text").write_text(text)
    [ours] = ask(folder_of(name), [text], export=str(tmp_path / "vocab.gguf"))
    options = "-m vocab.gguf -f text --ids --no-bos --no-escape --log-disable".split()
    theirs = subprocess.check_output([TOKENIZE, *options], cwd=tmp_path)
    assert ours["ids"] == json.loads(theirs)


@needs_models
@pytest.mark.parametrize("name", ["gpt-2", "llama-bpe", "llama-spm", "qwen2", "starcoder"])
def test_published_vocabulary(name):
    path = Path(MODELS, f"ggml-vocab-{name}.gguf")
    if not path.exists():
        pytest.skip(f"{path} is missing")
    texts = Path(f"{path}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    expected = [list(map(int, line.split())) for line in Path(f"{path}.out").open()]
    assert [answer["plain"] for answer in ask(path, texts)] == expected


def test_vocab_and_merges(folder_of, pick, tmp_path):
    for name in ("vocab.json", "merges.txt", "config.json", "tokenizer_config.json"):
        shutil.copy(folder_of("gpt2") / name, tmp_path)
    check_ids(tmp_path, folder_of("gpt2"), families.random_texts(pick, 500))


def test_sentencepiece_model(pick, tmp_path):
    model = families.train_sentencepiece()
    (tmp_path / "tokenizer.model").write_bytes(model)
    texts = families.random_texts(pick, 2000)
    expected = sentencepiece.SentencePieceProcessor(model_proto=model).encode(texts)
    for text, ours, ids in zip(texts, ask(tmp_path, texts), expected, strict=True):
        assert ours["plain"] == ids, ascii(text[:200])


# Between them, these use the constructs of the templates of Llama 2, Mistral, Zephyr and Qwen3.
TEMPLATES = {
    "brackets": """\
{% if messages[0]['role'] == 'system' %}{% set rest = messages[1:] %}\
{% set system = messages[0]['content'] %}{% else %}{% set rest = messages %}\
{% set system = false %}{% endif %}{% for m in rest %}\
{% if (m['role'] == 'user') != (loop.index0 % 2 == 0) %}{{ raise_exception('out of turn') }}\
{% endif %}{% set text = '<<\\n' + system + '\\n>>' + m.content if loop.first and system != false \
else m.content %}{% if m.role == 'user' %}{{ bos_token + '[Q] ' + text.strip() + ' [A]' }}\
{% elif m.role == 'assistant' %}{{ ' ' + text | trim + ' ' + eos_token }}{% endif %}{% endfor %}""",
    "lines": """\
{# Each tag has a line of its own. #}
{% for m in messages if m.role in ['system', 'user', 'assistant'] %}
  {% if m.role != 'tool' %}
{{ '<|' ~ m.role | capitalize ~ '|>\n' + m.content + eos_token }}
  {% endif %}
  {% if loop.last and add_generation_prompt %}
{{ '<|Assistant|>' }}
  {% endif %}
{% endfor %}
""",
    "thinking": """\
{%- set seen = namespace(question=none) %}
{%- for m in messages[::-1] %}
    {%- if seen.question is none and m.role == "user" and not(m.content.startswith('<r>')) %}
        {%- set seen.question = messages|length - 1 - loop.index0 %}
    {%- endif %}
{%- endfor %}
{%- for m in messages %}
    {{- '<|im_start|>' + m.role + '\\n' }}
    {%- if seen.question is not none and loop.index0 > seen.question %}{{ '<think>\\n' }}{% endif %}
    {{- m.content.split('<think>')[-1].lstrip('\\n') + '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}""",
}
PUBLISHED_TEMPLATES = [
    "HuggingFaceTB-SmolLM3-3B",
    "Qwen-Qwen2.5-7B-Instruct",
    "Qwen-Qwen3-0.6B",
    "google-gemma-2-2b-it",
    "meta-llama-Llama-3.1-8B-Instruct",
    "meta-llama-Llama-3.2-3B-Instruct",
    "microsoft-Phi-3.5-mini-instruct",
    "mistralai-Mistral-Nemo-Instruct-2407",
]


def random_chat(pick):
    bits = [bit for bit in families.BITS if bit not in (*families.SPECIAL, "\0")]
    roles = ["system"] * pick.randint(0, 1) + (["user", "assistant"] * 3)[: pick.randint(1, 6)]
    return [{"role": role, "content": "".join(pick.choices(bits, k=4))} for role in roles]


def check_chats(folder, template, pick):
    # The classes for single models rebuild the steps in tokenizer.json; this one follows them.
    theirs = PreTrainedTokenizerFast.from_pretrained(folder)
    chats = [
        {"messages": random_chat(pick), "template": template, "generate": pick.random() < 0.5}
        for _ in range(60)
    ]
    for chat, ours in zip(chats, ask(folder, chats=chats), strict=True):
        options = {"chat_template": template, "add_generation_prompt": chat["generate"]}
        try:
            ids = theirs.apply_chat_template(chat["messages"], return_dict=False, **options)
        except jinja2.TemplateError as refusal:
            assert str(refusal) in ours["error"]
            continue
        assert ours.get("ids") == ids, ours.get("error") or ascii(chat["messages"])
        starts = sum(b and not a for a, b in pairwise([False, *ours["mask"]]))
        assert starts == sum(message["role"] == "assistant" for message in chat["messages"])


def test_smollm2_chat(folder_of, pick):
    check_chats(folder_of("smollm2"), None, pick)


@pytest.mark.parametrize("name", ["qwen2", "llama2", "metaspace"])
@pytest.mark.parametrize("template", TEMPLATES)
def test_chat(name, template, folder_of, pick):
    check_chats(folder_of(name), TEMPLATES[template], pick)


@needs_models
@pytest.mark.parametrize("name", PUBLISHED_TEMPLATES)
def test_published_template(name, folder_of, pick):
    check_chats(folder_of("llama3"), Path(MODELS, "templates", f"{name}.jinja").read_text(), pick)
