"""Finds the moonlet program and writes Python values as Lua source."""

import json
import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MOONLET = Path(os.environ.get("MOONLET", ROOT / "build" / "moonlet"))


class Lua(str):
    """Lua source, which `to_lua` leaves unquoted."""


def to_lua(value: object) -> str:
    if isinstance(value, Lua):
        return value
    if value is None:
        return "nil"
    if isinstance(value, dict):
        return "{ " + ", ".join(f"[{to_lua(k)}] = {to_lua(v)}" for k, v in value.items()) + " }"
    if isinstance(value, (list, tuple)):
        return "{ " + ", ".join(map(to_lua, value)) + " }"
    return json.dumps(value, ensure_ascii=False)


def call(function: str, **options: object) -> Lua:
    """`call("nn.linear", units=3)` is the source of `nn.linear { units = 3 }`."""
    return Lua(f"{function} {to_lua(options)}")
