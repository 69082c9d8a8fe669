"""Answers that are files. What a model wrote must never be shown by a browser as a page of this origin."""

import re
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import quote

from fastapi.responses import StreamingResponse

BYTES = "application/octet-stream"
A_DOWNLOAD: dict[str, Any] = {"response_class": StreamingResponse, "responses": {200: {"content": {BYTES: {}}}}}


async def download(name: str, pieces: AsyncIterator[bytes], size: int | None = None) -> StreamingResponse:
    first = await anext(pieces, b"")  # so that a content which is missing gets a refusal, and not a broken answer

    async def every_piece() -> AsyncIterator[bytes]:
        yield first
        async for piece in pieces:
            yield piece

    name = name.rpartition("/")[2][-200:]
    plain = re.sub(r"[^A-Za-z0-9._-]", "_", name)
    headers = {
        "Content-Disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}",
        "X-Content-Type-Options": "nosniff",
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
    if size is not None:
        headers["Content-Length"] = str(size)
    return StreamingResponse(every_piece(), headers=headers, media_type=BYTES)
