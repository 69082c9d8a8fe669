"""Making what a model or a tool wrote fit to be stored and sent."""

import math
import re
from typing import Any

MAX_DEPTH = 50
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(value: Any, secret: str | None = None, depth: int = 0) -> Any:
    """JSON that both the log and the API will take, and that does not hold the secret."""
    if isinstance(value, str):
        text = value.replace(secret, "[redacted]") if secret else value
        return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)
    if isinstance(value, (dict, list)) and depth > MAX_DEPTH:
        return "[nested too deeply]"
    if isinstance(value, dict):
        return {storable(name, secret): storable(child, secret, depth + 1) for name, child in value.items()}
    if isinstance(value, list):
        return [storable(child, secret, depth + 1) for child in value]
    too_large = isinstance(value, int) and not -(2**63) <= value < 2**64
    return str(value) if too_large or (isinstance(value, float) and not math.isfinite(value)) else value
