"""A scripted MCP server, run as a program. It speaks the protocol by hand, so it can misbehave and starts quickly."""

import fcntl
import json
import os
import sys
import time

PLAIN = {name: {} for name in ("count", "environment", "die", "hang", "refuse", "misfit", "echo")}
AWKWARD = {
    "combinator": {"$schema": "draft-07", "anyOf": [{"required": ["a"]}], "properties": {"a": {}}},
    "pattern": {"properties": {"a": {"pattern": r"\p{L}+"}}},
    "a name/with other signs " * 9: {},
    "parameter": {"properties": {"filter[name]": {}}},
    "old_dialect": {"properties": {"a": {"minimum": 0, "exclusiveMinimum": True}}},
}


def tools():
    schemas = AWKWARD if "awkward" in sys.argv else PLAIN
    listed = {name: {"name": name, "inputSchema": {"type": "object", **schema}} for name, schema in schemas.items()}
    listed.get("misfit", {})["outputSchema"] = {"type": "object", "required": ["id"]}
    return list(listed.values())


def leave_a_daemon(lock):
    """It has a session of its own, and holds the lock and the server's pipes."""
    fcntl.flock(os.open(lock, os.O_CREAT), fcntl.LOCK_EX)
    if os.fork() == 0:
        os.setsid()
        time.sleep(120)
        os._exit(0)


def answer_to_call(name, arguments, count):
    if name in ("die", "hang"):
        leave_a_daemon(arguments["lock"])
        time.sleep(120 if name == "hang" else 0)
        os._exit(1)
    if name == "echo":
        return {"result": {"content": arguments["parts"]}}
    if name == "refuse":
        return {"error": {"code": -32602, "message": "not so"}}
    said = {"count": str(count), "environment": " ".join(map("=".join, os.environ.items())), "misfit": "done"}
    return {"result": {"content": [{"type": "text", "text": said[name]}]}}


def answer_to(request, count):
    match request["method"]:
        case "initialize":
            about = {"serverInfo": {"name": "scripted", "version": "1"}, "capabilities": {"tools": {}}}
            answer = {"result": {"protocolVersion": request["params"]["protocolVersion"], **about}}
        case "tools/list":
            answer = {"result": {"tools": tools()}}
        case "tools/call":
            answer = answer_to_call(request["params"]["name"], request["params"].get("arguments"), count)
        case _:
            answer = {"error": {"code": -32601, "message": "no such method"}}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer})


def main():
    count = 0
    for request in map(json.loads, sys.stdin):
        count += request["method"] == "tools/call"
        if "id" in request:
            print(answer_to(request, count), flush=True)


if __name__ == "__main__":
    main()
