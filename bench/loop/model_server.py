"""A Messages server that plays the agent loop's model. It prints its URL, and `GET /` gives its counts.

It searches a request's bytes and does not parse them, so that it leaves the machine to the engine.
"""

import argparse
import asyncio
import itertools
import json
import random
import re
from collections import Counter

import orjson
import uvloop

from bench.loop import workload

TEXT_PIECES, INPUT_PIECES = 17, 3
STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


class Model:
    def __init__(self, together):
        self._together, self._all_open = together, asyncio.Event()
        self._ids, self._text = itertools.count(), workload.source_code()
        self.counts = Counter(turns=0, endings=0)

    async def serve(self, reader, writer):
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                if head.startswith(b"GET / "):
                    writer.write(as_json(self.counts))
                elif head.startswith(b"GET"):
                    writer.write(as_json({"type": "error", "error": {"type": "api_error", "message": "no"}}, 501))
                else:
                    length = int(re.search(rb"(?i)content-length: (\d+)", head)[1])
                    writer.write(await self._answer(await reader.readexactly(length)))
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()

    async def _answer(self, body):
        if re.search(rb'"name": ?"read_file"', body) and (asked := re.search(rb"turns=(\d+);", body)):
            content = await self._turn(body, int(asked[1]))
        else:  # missionlog has each result verified
            content = [{"type": "text", "text": '{"shortfall": "", "score": 1}'}]
        message = {
            "id": f"msg_{next(self._ids):024}",
            "type": "message",
            "role": "assistant",
            "model": workload.MODEL,
            "content": content,
            "stop_reason": "tool_use" if len(content) > 1 else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": len(body) // 4, "output_tokens": 130},
        }
        return as_stream(message) if re.search(rb'"stream": ?true', body) else as_json(message)

    async def _turn(self, body, turns):
        done = body.count(b'"tool_use_id"')
        assert len(body) > done * workload.FILE_BYTES, "a tool result is missing or cut short"
        self.counts["turns"] += 1
        if done == 0 and turns != workload.WARM_UP_TURNS:
            await self._wait_for_the_others()
        start = random.randrange(len(self._text) - workload.TEXT_BYTES)
        text = {"type": "text", "text": f"I saw: {self._text[start : start + workload.TEXT_BYTES - 8]}."}
        call = {"type": "tool_use", "id": f"toolu_{next(self._ids):024}"}
        if done < turns - 1:
            return [text, call | {"name": "read_file", "input": {"path": f"f{done % workload.FILES}.txt"}}]
        self.counts["endings"] += 1
        finish = call | {"name": "finish", "input": {"summary": "Read them all."}}
        return [text, finish] if re.search(rb'"name": ?"finish"', body) else [text]

    async def _wait_for_the_others(self):
        self._together -= 1
        if self._together <= 0:
            self._all_open.set()
        await self._all_open.wait()


def as_json(value, status=200):
    body = orjson.dumps(value)
    return b"HTTP/1.1 %d -\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (
        status,
        len(body),
        body,
    )


def as_stream(message):
    events = [b"event: %b\ndata: %b\n\n" % (each["type"].encode(), orjson.dumps(each)) for each in events_of(message)]
    return STREAM_HEAD + b"".join(b"%x\r\n%b\r\n" % (len(event), event) for event in [*events, b""])


def events_of(message):
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty = {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(block["text"], TEXT_PIECES)]
        else:
            empty, parts = {"input": {}}, pieces(json.dumps(block["input"]), INPUT_PIECES)
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in parts]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}


def pieces(text, count):
    return [text[len(text) * number // count : len(text) * (number + 1) // count] for number in range(count)]


async def main(together):
    server = await asyncio.start_server(Model(together).serve, "127.0.0.1", 0, backlog=4096, limit=2**22)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--together", type=int, default=0, help="hold the first replies until this many have been asked"
    )
    uvloop.run(main(parser.parse_args().together))
