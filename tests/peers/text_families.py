"""Tokenizers of each family as Hugging Face folders, and text to try them on."""

import io
import json
import random
from pathlib import Path

import sentencepiece
from huggingface_hub import snapshot_download
from huggingface_hub.utils import disable_progress_bars
from lua_source import ROOT
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, trainers
from tokenizers import pre_tokenizers as pre

PUBLISHED = {"smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct", "gpt2": "openai-community/gpt2"}
BYTE_LEVEL = ("llama3", "qwen2", "prefixed")
SCORED = ("llama2", "metaspace", "split")
SPECIAL = ["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|endoftext|>"]
WORDS = (
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|NUMBER"
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
)
BITS = [
    *SPECIAL,
    *" \n\t\r\0\x04\x1c\x85\xa0\xad\u180e\u2003\u2028\u3000\u200d\ufeff▁'.,<|_",
    *"the The model tensor 's 'T 'LL 'ſ 1 234 56789 ² ½ Ⅷ ٣ <think> <thin <l> <r> word".split(),
    *"é e\u0301 a\u0323\u0307 \u0301 \u212b ﬁ 한".split(),
    *"\u1112\u1161\u11ab 日本語 мир नमस्ते 😀 👩‍💻".split(),
    *("  ", "    ", "\n\n", "\r\n", " the", " of"),
]


def corpus() -> str:
    return "\n".join(page.read_text() for page in sorted(ROOT.glob("docs/*.md")))


def random_texts(pick: random.Random, count: int) -> list[str]:
    def bit() -> str:
        # These blocks have not changed since Unicode 14, which Debian 12's PCRE2 knows.
        first, last = pick.choice([(1, 0x52F), (0x2000, 0x206F), (0x3041, 0x30FF)])
        return pick.choice(BITS) if pick.random() < 0.85 else chr(pick.randint(first, last))

    texts = ["".join(bit() for _ in range(pick.randint(0, 14))) for _ in range(count)]
    return [*texts, corpus()[:20000], *(run * 20000 for run in ("a", " ", "7", "日", " \n"))]


def _byte_level(name: str) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(ignore_merges=name == "llama3"))
    words = Regex(WORDS.replace("NUMBER", "\\p{N}{1,3}" if name == "llama3" else "\\p{N}"))
    steps = [pre.Split(words, "isolated"), pre.ByteLevel(add_prefix_space=False, use_regex=False)]
    tokenizer.pre_tokenizer = pre.ByteLevel() if name == "prefixed" else pre.Sequence(steps)
    if name != "llama3":
        tokenizer.normalizer = normalizers.NFC() if name == "qwen2" else normalizers.NFKD()
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=1500, initial_alphabet=pre.ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator([corpus(), " ".join(BITS[len(SPECIAL) :] * 20)], trainer)
    return tokenizer


def train_sentencepiece() -> bytes:
    """With the settings of Llama 2."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(corpus().splitlines()),
        model_writer=model,
        model_type="bpe",
        vocab_size=1500,
        byte_fallback=True,
        split_digits=True,
        allow_whitespace_only_pieces=True,
        remove_extra_whitespaces=False,
        normalization_rule_name="identity",
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


def _scored(name: str) -> Tokenizer:
    model = sentencepiece.SentencePieceProcessor(model_proto=train_sentencepiece())
    vocab = {model.id_to_piece(id): id for id in range(model.vocab_size())}
    cuts = [(token[:at], token[at:]) for token in vocab for at in range(1, len(token))]
    merges = [cut for cut in cuts if cut[0] in vocab and cut[1] in vocab]
    options = {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": name != "split"}
    tokenizer = Tokenizer(models.BPE(vocab, merges, **options))
    if name == "llama2":
        steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        tokenizer.normalizer = normalizers.Sequence(steps)
    else:
        scheme = "always" if name == "split" else "first"
        tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme=scheme, split=name == "split")
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    return tokenizer


def make_folder(name: str, folder: Path) -> Path:
    """Downloads a published tokenizer, or trains a small one into `folder`."""
    if name in PUBLISHED:
        disable_progress_bars()
        files = ["tokenizer*", "*config.json", "special*", "vocab.json", "merges.txt"]
        return Path(snapshot_download(PUBLISHED[name], allow_patterns=files))
    tokenizer = _byte_level(name) if name in BYTE_LEVEL else _scored(name)
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.add_tokens([AddedToken("<think>", normalized=False)])
    if name in ("prefixed", "split"):
        tokenizer.add_tokens(
            [
                AddedToken("<l>", lstrip=True),
                AddedToken("<r>", rstrip=True, normalized=False),
                AddedToken("word", single_word=True),
                AddedToken("ﬁ"),
            ]
        )
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"bos_token": "<s>", "eos_token": "</s>", "tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder
