import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from missionlog.consumers.notifications import notifier
from tests.support.servers import eventually


class Post(NamedTuple):
    headers: dict[str, str]
    body: bytes

    def json(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """On loopback. It answers `status`, and while `answering` is clear it hangs."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.status, self.location, self.posts, self.answering = 200, "", [], threading.Event()
        self.retry_after = None
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def received(self, count):
        eventually(lambda: len(self.posts) >= count)
        return [post.json() for post in self.posts]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        status = self.server.status
        self.server.posts.append(Post(dict(self.headers), self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.answering.wait()
        self.send_response(status)
        self.send_header("Location", self.server.location)
        if self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def start_receiver(monkeypatch):
    monkeypatch.setattr(notifier, "POLL_S", 0.02)
    monkeypatch.setattr(notifier, "PAUSE_S", 0.01)
    started = []

    def start(tls=None):
        started.append(Receiver(tls))
        return started[-1]

    yield start
    for receiver in started:
        receiver.answering.set()
        receiver.shutdown()
        receiver.server_close()


@pytest.fixture
def receiver(start_receiver):
    return start_receiver()
