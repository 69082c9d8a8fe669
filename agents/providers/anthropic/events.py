"""The events of a streamed answer, as plain dicts. Making the SDK's own would cost more than all the rest of a turn."""

import json
import re
from collections.abc import AsyncIterator, Iterator
from typing import Any

import anthropic
import httpx2
import orjson

_DATA = re.compile(rb"\ndata:[ \t]*(\S.*)")


class Events:
    def __init__(self, response: httpx2.Response) -> None:
        self.response = response

    async def __aiter__(self) -> AsyncIterator[Iterator[Any]]:
        """Those that have arrived together. The API gives each one's JSON on one line, with its type in there too."""
        unfinished: list[bytes] = []
        async for chunk in self.response.aiter_bytes():
            whole, line_end, rest = chunk.rpartition(b"\n")
            if line_end:
                yield self._in(b"".join([b"\n", *unfinished, whole]))
                unfinished = []
            unfinished.append(rest)

    def _in(self, lines: bytes) -> Iterator[Any]:
        for data in _DATA.findall(lines):
            try:
                event = orjson.loads(data)
            except orjson.JSONDecodeError:  # it takes no half emoji, which a model can write
                event = json.loads(data)
            if event["type"] == "error":
                raise anthropic.APIStatusError(str(event), response=self.response, body=event)
            if event["type"] != "ping":
                yield event
