"""A scripted Messages API on loopback. It streams real SSE to the real SDK, in this process or another.

    with MessagesServer(
        planner=plan("fix", task("report", depends_on=["fix"])),
        worker=by_turn(call("write_file", path="a.txt", content="hi"), finish("Wrote a.txt")),
        evaluator=[verdict("needs_revision", guidance="Add b.txt"), verdict("satisfied")],
    ) as server:
        ...  # give the engine server.url and server.key, or a subprocess server.env
        assert len(server.of("evaluator")) == 2
        assert "Add b.txt" in server.of("planner")[1].text

A role is `planner`, `worker`, `evaluator`, `verifier`, `summariser`, `classifier` or `handover` (which sums up a full
context). Any other system prompt is that of a `guest`. A role with no script does the plainest thing that succeeds: see
`DEFAULTS`. A script is a `Reply`, a function from a `Request` to a script, or a list of scripts that is used up in
order and whose last item repeats. `by_turn` chooses by the length of the conversation instead, so it suits parallel
tasks and restarts. `server.scripts[role]` can be set at any time.

Replies: `text`, `answer` (JSON), `call`, `calls`, `finish`, `plan`, `verdict`, `score` and `error`. Any of them can be
changed: `.thinking("hm")`, `.stopping("max_tokens")`, `.truncated()`, `.cut()`, `.breaking("overloaded_error")`,
`.held(gate)`.

    gate = Gate()
    server.scripts["worker"] = finish("done").held(gate)
    gate.arrived.wait(30)  # the stream has begun, and goes no further
    gate.release()

Whatever the scripts say, the whole server can be limited or down. `server.turned_away` counts those requests.

    server.rate_limit = RateLimit(per_s=5)  # see `messages_limits`
    server.outage = error(500)  # the answer to every request, until this is None again

The worker's tools:

    read_file(path, offset?, limit?)   write_file(path, content)        edit_file(path, old, new)
    list_files(path?)                  search_files(pattern, path?)     shell(command, timeout_s?)
    save_artifact(name, type?, content? | path?)                        report_progress(percent, note?)
    wait(reason, seconds?, signal?)    finish(summary, metrics?, citations?)     give_up(reason)

What the real API refuses is refused here too, except from a guest, and is listed in `server.refused`.
"""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

from tests.support import messages_models as models
from tests.support import messages_rules as rules
from tests.support import messages_web as web
from tests.support.messages_requests import Request

KEY = "sk-ant-scripted-0123456789abcdef"


class Gate:
    def __init__(self):
        self.arrived, self.released = threading.Event(), threading.Event()

    def release(self):
        self.released.set()


@dataclass(frozen=True)
class Reply:
    blocks: tuple = ()
    stop_reason: str = "end_turn"
    stop_details: dict | None = None
    status: int = 200
    error: dict | None = None  # with status 200, it comes inside the stream
    headers: dict = field(default_factory=dict)
    is_cut: bool = False
    gate: Gate | None = None
    garbage: bytes = b""  # is sent in the middle of the stream
    page: bytes = b""  # is sent instead of a stream, as a server of another kind would

    def thinking(self, thought="Let me think."):
        return replace(self, blocks=({"type": "thinking", "thinking": thought}, *self.blocks))

    def saying(self, words):
        return replace(self, blocks=({"type": "text", "text": words}, *self.blocks))

    def stopping(self, reason):
        return replace(self, stop_reason=reason)

    def truncated(self):
        """It reaches `max_tokens` half way through the input of its last call."""
        *whole, last = self.blocks
        half = json.dumps(last["input"])[: len(json.dumps(last["input"])) // 2]
        return replace(self, blocks=(*whole, last | {"input": half}), stop_reason="max_tokens")

    def cut(self):
        """The connection closes after the content, before the stop reason."""
        return replace(self, is_cut=True)

    def breaking(self, kind="overloaded_error"):
        return replace(self, error={"type": kind, "message": "the stream broke"})

    def held(self, gate):
        return replace(self, gate=gate)


def text(words):
    return Reply(({"type": "text", "text": words},))


def answer(fenced=False, **fields):
    return text(f"Here it is:\n```json\n{json.dumps(fields)}\n```" if fenced else json.dumps(fields))


def call(tool, /, **arguments):
    return Reply(({"type": "tool_use", "name": tool, "input": arguments},), "tool_use")


def calls(*replies):
    """Several calls in one reply."""
    return Reply(tuple(block for reply in replies for block in reply.blocks), "tool_use")


def finish(summary="Done.", **more):
    return call("finish", summary=summary, **more)


def task(key, **fields):
    return {"key": key, "title": key.capitalize(), "prompt": f"Do {key}.", **fields}


def plan(*tasks, complete=False, reply=""):
    return answer(tasks=[task(t) if isinstance(t, str) else t for t in tasks], complete=complete, reply=reply)


def verdict(ruling="satisfied", **fields):
    """Every criterion is met if the ruling is `satisfied` and unmet otherwise, and cites every completed task."""

    def script(request):
        grades = [{"id": id, "met": ruling == "satisfied", "evidence": request.completed} for id in request.criteria]
        return answer(**{"criteria": grades, "explanation": f"It is {ruling}.", "verdict": ruling, **fields})

    return script


def score(value, shortfall=""):
    return answer(score=value, shortfall=shortfall)


def error(status, message="it went wrong", *, code=None, retry_after=None):
    body = {"type": rules.ERROR_TYPES.get(status, "api_error"), "message": message}
    if code:
        body["details"] = {"error_code": code}
    return Reply(status=status, error=body, headers={} if retry_after is None else {"retry-after": str(retry_after)})


def declined(category="cyber"):
    return Reply(stop_reason="refusal", stop_details={"type": "refusal", "category": category, "explanation": None})


def by_turn(*scripts):
    return lambda request: scripts[min(request.turn, len(scripts) - 1)]


def held(script, gate):
    """As `Reply.held`, for a script that is a function, such as `verdict()`."""
    return lambda request: script(request).held(gate)


REFRESHED = Reply()
DEFAULTS = {
    "planner": plan("work"),
    "worker": finish(),
    "evaluator": verdict(),
    "verifier": score(0.9),
    "summariser": text("The work is done."),
    "classifier": answer(size="medium"),
    "handover": text("Notes on the work so far."),
    "guest": text("Done."),
}


class MessagesServer:
    def __init__(self, *, context_tokens=200_000, models=None, **scripts):
        assert scripts.keys() <= DEFAULTS.keys(), "unknown role"
        self.scripts = DEFAULTS | scripts
        self.context_tokens = context_tokens
        self.models = models  # see `messages_models`; with none it is a local server, which takes any name
        self.key = KEY
        self.lookups = []
        self.refreshes = []  # the requests that only kept the cache alive
        self.requests = []  # those that reached a script
        self.refused = []  # the message of each refusal
        self.rate_limit = self.outage = None
        self.turned_away = 0
        self._cache, self._paused, self._gates, self._lock = rules.Cache(), set(), [], threading.Lock()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.env = {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY}

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for gate in self._gates:
            gate.release()
        self._http.shutdown()
        self._http.server_close()

    def of(self, role):
        return [request for request in self.requests if request.role == role]

    @property
    def tokens(self):
        """All that has been billed."""
        return sum(sum(request.usage.values()) for request in self.requests + self.refreshes)

    def _reply_to(self, request, key):
        with self._lock:
            if refusal := self.outage or self._over_the_limit(request):
                self.turned_away += 1
                return refusal
            if self.models and request.body.get("model") not in self.models:
                return error(404, f"model: {request.body.get('model')}")
            fault = self._fault_in(request)
            if fault or key != self.key:
                refusal = error(400, fault) if key == self.key else error(401, f"invalid API key {key}")
                self.refused.append(refusal.error["message"])
                return refusal
            if request.body["max_tokens"] == 0:
                request.usage = self._cache.bill(request.body) | {"output_tokens": 0}
                self.refreshes.append(request)
                return REFRESHED
            self.requests.append(request)
        script = self.scripts[request.role]
        while not isinstance(script, Reply):
            with self._lock:
                if isinstance(script, list):
                    script = script.pop(0) if len(script) > 1 else script[0]
                    continue
            script = script(request)
        return script

    def _fault_in(self, request):
        if request.role == "guest":  # real agents use betas that the rules here do not know
            return None
        fault = models.fault_in(request, self.models)
        request.body = models.edited(request.body)
        return fault or rules.fault_in(request.body, self.context_tokens, self._paused)

    def _over_the_limit(self, request):
        limit = self.rate_limit
        if limit is None or limit.admits(sum(map(rules.tokens_in, rules.prompt_of(request.body)))):
            return None
        return error(429, "the rate limit is exceeded", retry_after=limit.retry_after)

    def _events(self, request, reply):
        blocks = [{"id": f"toolu_{uuid4().hex[:24]}"} | b if b["type"] == "tool_use" else b for b in reply.blocks]
        blocks = rules.signed(request.body, models.as_displayed(request.body, blocks, self.models))
        with self._lock:
            request.usage = self._cache.bill(request.body) | {"output_tokens": 1}
            if reply.stop_reason == "pause_turn":
                self._paused.add(rules.fingerprint(blocks[-1]))
        message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": request.body["model"]}
        usage = request.usage | models.cache_creation(request)
        yield "message_start", {"message": message | {"content": [], "stop_reason": None, "usage": usage}}
        yield "ping", {}
        if reply.gate:
            self._gates.append(reply.gate)
            reply.gate.arrived.set()
            reply.gate.released.wait()
        for index, block in enumerate(blocks):
            yield from rules.block_events(index, block)
        if reply.garbage:
            yield "message_delta", reply.garbage
        if reply.error:
            yield "error", {"error": reply.error}
        elif not reply.is_cut:
            output = min(request.body["max_tokens"], 1 + sum(map(rules.tokens_in, blocks)))
            request.usage["output_tokens"] = output
            stop = {"stop_reason": reply.stop_reason, "stop_details": reply.stop_details}
            yield "message_delta", {"delta": stop, "usage": {"output_tokens": output} | web.billed(request, blocks)}
            yield "message_stop", {}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def _key(self):
        return self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")

    def _send_json(self, status, value):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

    def do_GET(self):
        owner = self.server.owner
        owner.lookups.append(self.path)
        found = models.answer_to(self.path, self.headers.get("anthropic-beta", ""), owner.models)
        refusal = owner.outage or (error(401) if self._key() != owner.key else None if found else error(404))
        if refusal:
            self._send_json(refusal.status, {"type": "error", "error": refusal.error})
        else:
            self._send_json(200, found)

    def do_POST(self):
        owner = self.server.owner
        body = self.rfile.read(length := int(self.headers["content-length"]))
        if len(body) < length:
            return  # the client was killed
        request = Request(json.loads(body), headers=self.headers)
        reply = owner._reply_to(request, self._key()) if self.path == "/v1/messages" else error(404, "no such route")
        if reply is REFRESHED:
            self._send_json(
                200, {"type": "message", "content": [], "stop_reason": "max_tokens", "usage": request.usage}
            )
            return
        with suppress(ConnectionError):  # the client was cancelled or killed
            self.send_response(reply.status)
            kind = "text/event-stream" if reply.status == 200 else "application/json"
            if reply.page:
                kind = "text/html"
            for name, value in {"content-type": kind, **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            if reply.page:
                self.wfile.write(reply.page)
                return
            if reply.status != 200:
                self.wfile.write(json.dumps({"type": "error", "error": reply.error}).encode())
                return
            for name, data in owner._events(request, reply):
                sent = data if isinstance(data, bytes) else json.dumps({"type": name, **data}).encode()
                self.wfile.write(b"event: %s\ndata: %s\n\n" % (name.encode(), sent))

    def log_message(self, *_):
        pass
