"""A small agent that speaks the Agent Client Protocol, with the standard library alone. It runs in a sandbox.

    scripted_guest.py BEFORE TURN...

Each argument is Python that uses the functions below. BEFORE runs at the start. Each prompt of a conversation runs the
next TURN, and the last one repeats. `prompt` is the prompt's text. A conversation is kept in the home directory.
"""

import json
import os
import queue
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path
from uuid import uuid4

VERSION, CAN_LOAD = 1, True
requests, answers, cancelled = queue.Queue(), queue.Queue(), threading.Event()
session = None


class Refusal(Exception):
    """Its arguments are the code, the message and the data of the prompt's error."""


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": session, "update": {"sessionUpdate": kind, **fields}})


def say(text, kind="agent_message_chunk"):
    update(kind, content={"type": "text", "text": str(text)})


def plan(**steps):
    update("plan", entries=[{"content": step, "status": status, "priority": "low"} for step, status in steps.items()])


def ask(method, **params):
    send(id=uuid4().hex, method=method, params={"sessionId": session, **params})
    return answers.get()


def run(command, kind="execute"):
    """It asks for permission first, and gives the command's output, or None."""
    call = {"toolCallId": uuid4().hex}
    update("tool_call", **call, title=command, kind=kind, rawInput={"command": command, "description": uuid4().hex})
    options = [{"optionId": name, "name": name, "kind": name} for name in ("allow_always", "allow_once", "reject_once")]
    chosen = ask("session/request_permission", toolCall=call, options=options)["result"]["outcome"].get("optionId")
    if chosen != "allow_once":
        return update("tool_call_update", **call, status="failed", rawOutput="refused")
    output = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    content = [{"type": "content", "content": {"type": "text", "text": output}}]
    update("tool_call_update", **call, status="completed", content=content)
    return output


def model(text="Hello", key=None, **fields):
    """A call to the gateway, with its status and its answer. It is given up if the turn is cancelled."""
    body = {"model": "claude-opus-5-5", "max_tokens": 2000, "messages": [{"role": "user", "content": text}], **fields}
    headers = {"x-api-key": key or os.environ["ANTHROPIC_API_KEY"]}
    request = urllib.request.Request(
        os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(body).encode(), headers
    )
    done = queue.Queue()

    def call():
        try:
            answer = urllib.request.urlopen(request)
        except urllib.error.HTTPError as error:
            answer = error
        done.put((answer.status, answer.read().decode()))

    threading.Thread(target=call, daemon=True).start()
    while done.empty():
        if cancelled.wait(0.005):
            raise InterruptedError
    return done.get()


def until_cancelled():
    cancelled.wait()
    raise InterruptedError


def hang():
    time.sleep(3600)


def listen():
    for line in sys.stdin:
        message = json.loads(line)
        if message.get("method") == "session/cancel":
            cancelled.set()
        elif "id" in message:
            (requests if "method" in message else answers).put(message)


def take_turn(text):
    kept = Path.home() / session
    with kept.open("a") as file:
        print(json.dumps(text), file=file)
    cancelled.clear()
    turns = sys.argv[2:]
    try:
        exec(turns[min(len(kept.read_text().splitlines()), len(turns)) - 1], globals() | {"prompt": text})
    except InterruptedError:
        return {"stopReason": "cancelled"}
    return {"stopReason": "end_turn"}


def answer(method, params):
    global session
    match method:
        case "initialize":
            return {"protocolVersion": VERSION, "agentCapabilities": {"loadSession": CAN_LOAD}}
        case "session/new":
            return {"sessionId": (session := uuid4().hex)}
        case "session/load" if (Path.home() / params["sessionId"]).exists():
            session = params["sessionId"]
            say("A replay of the conversation.")
            return {}
        case "session/prompt":
            return take_turn(params["prompt"][0]["text"])
    raise Refusal(-32601, "Method not found", None)


if __name__ == "__main__":
    exec(sys.argv[1])
    threading.Thread(target=listen, daemon=True).start()
    while request := requests.get():
        try:
            send(id=request["id"], result=answer(request["method"], request["params"]))
        except Refusal as refusal:
            send(id=request["id"], error=dict(zip(("code", "message", "data"), refusal.args, strict=True)))
