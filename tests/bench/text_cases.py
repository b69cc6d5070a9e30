"""The `text` group: loading a tokenizer, and encoding 128 KiB in one call on one thread."""

import tempfile
from functools import partial
from pathlib import Path

import text_families
from lua_source import to_lua
from timing import Case, Effort, Result, Work, lua_side, race, torch_side
from tokenizers import Tokenizer

HEAD = "| | Moonlet | tokenizers | tokenizers ÷ Moonlet |\n|---|--:|--:|--:|"
SIZE = 128 * 1024


def _sample(kind: str) -> str:
    prose = text_families.corpus()
    text = prose if kind == "prose" else "".join(filter(str.isalpha, prose))
    return (text * (SIZE // len(text) + 1))[:SIZE]


def _measure(name: str, kind: str, effort: Effort) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        folder, path = text_families.make_folder(name, Path(scratch)), Path(scratch, "text")
        path.write_text(_sample(kind))

        def prepare() -> Work:
            load = partial(Tokenizer.from_file, str(folder / "tokenizer.json"))
            tokenizer, texts = load(), [path.read_text()]
            # This call skips the offsets, which Moonlet does not give either.
            return load if kind == "load" else lambda: tokenizer.encode_batch_fast(texts)[0].ids

        work = "local _ <close> = load(folder).handle" if kind == "load" else "loaded:encode(text)"
        ours = lua_side(f"""
            local load, folder = require("moonlet.lm.tokenizer").load, {to_lua(str(folder))}
            local loaded, text = load(folder), io.open({to_lua(str(path))}):read "a"
            return function() {work} end""")
        return race(ours, [torch_side(prepare)], effort)


def text() -> list[Case]:
    cases = [("smollm2", "load"), ("smollm2", "prose"), ("smollm2", "one word"), ("gpt2", "prose")]
    cases += [(name, "prose") for name in ("llama3", "qwen2", "llama2")]
    return [
        Case(
            f"{name}{'' if name in text_families.PUBLISHED else ' (small twin)'}, {kind}",
            partial(_measure, name, kind),
        )
        for name, kind in cases
    ]
