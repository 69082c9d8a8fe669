"""The events of a streamed answer, as plain dicts. Making the SDK's own would cost more than all the rest of a turn."""

import json
from collections.abc import AsyncIterator
from typing import Any

import anthropic
import httpx2
import orjson


class Events:
    def __init__(self, response: httpx2.Response) -> None:
        self.response = response

    async def __aiter__(self) -> AsyncIterator[Any]:
        """The API gives each event's JSON on one line, and names its type in there too."""
        unfinished: list[bytes] = []
        async for chunk in self.response.aiter_bytes():
            *lines, rest = chunk.split(b"\n")
            if lines:
                lines[0], unfinished = b"".join([*unfinished, lines[0]]), []
            unfinished.append(rest)
            for data in [line[5:] for line in lines if line.startswith(b"data:") and line[5:].strip()]:
                event = _parsed(data)
                if event["type"] == "error":
                    raise anthropic.APIStatusError(str(event), response=self.response, body=event)
                if event["type"] != "ping":
                    yield event


def _parsed(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:  # it takes no half emoji, which a model can write
        return json.loads(data)
