"""The HTTP client that the SDK sends with."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

import anthropic
import httpx2


class Pieces:
    """A body that is never copied whole, and that can be sent more than once, as after a redirect."""

    def __init__(self, pieces: Sequence[bytes]) -> None:
        self._pieces = pieces

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in self._pieces:
            yield piece


class HttpClient(anthropic.DefaultAioHttpClient):
    def build_request(self, method: str, url: httpx2.URL | str, **parts: Any) -> httpx2.Request:
        """A model call comes with its whole address and all its headers, so no defaults need to be merged in."""
        if not isinstance(parts.get("content"), Pieces):
            return super().build_request(method, url, **parts)
        extensions = parts.pop("extensions", {}) | {"timeout": parts.pop("timeout").as_dict()}
        return httpx2.Request(method, url, extensions=extensions, **parts)
