"""Measuring and cutting text."""

import json
import re

from pydantic_core import PydanticSerializationError, to_json

CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_WORD = re.compile(rf"[{CJK}]|[^\W_{CJK}]+")


def byte_size(text: str) -> int:
    """No tokenizer needs more than a token per byte, so this is also the most tokens `text` can be."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def json_bytes(data: object) -> bytes:
    try:
        return to_json(data)  # several times as fast as the json module
    except PydanticSerializationError:  # half a surrogate pair, which models and pages do send
        return json.dumps(data, ensure_ascii=False, default=str).encode(errors="replace")


def estimate_tokens(text: str) -> int:
    return (byte_size(text) + 3) // 4


def words(text: str) -> list[str]:
    """Case-folded words. In scripts without spaces, each character counts as one."""
    return _WORD.findall(text.casefold())


def holds_phrase(text: str, phrase: str) -> bool:
    """As whole words. In both, single spaces separate the words."""
    return f" {phrase} " in f" {text} "


def clip(text: str, size: int) -> str:
    """Keep `size` characters, most from the start and some from the end, and say what was cut."""
    if len(text) <= size:
        return text
    tail = size // 5
    return f"{text[: size - tail]}\n(… {len(text) - size:,} characters cut …)\n{text[len(text) - tail :]}"
