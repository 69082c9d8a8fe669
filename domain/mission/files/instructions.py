"""A project's instructions for agents. A mission keeps them as they were at its start, whatever its agents edit."""

import json

NAMES = ("AGENTS.md", "CLAUDE.md")  # the first that has any text is used
MAX_BYTES = 2**17  # that are read
MAX_CHARS = 30_000  # that are kept


def kept_of(name: str, content: bytes) -> bytes | None:
    """As the blob holds them, in UTF-8."""
    text = content[:MAX_BYTES].decode(json.detect_encoding(content), errors="replace").replace("\r\n", "\n").strip()
    if len(text) > MAX_CHARS:
        text = f"{text[:MAX_CHARS]}\n[cut here; the rest is in {name}]"
    return text.encode() or None
