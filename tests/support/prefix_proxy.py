"""A reverse proxy on loopback that serves one server under a path prefix, and answers 404 to all else."""

from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

PREFIX = "/tools/missions"


@contextmanager
def under_a_prefix(url):
    """Gives the server's address through the proxy, which strips the prefix and rewrites no answer."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(PREFIX + "/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            upstream = HTTPConnection(url.removeprefix("http://"))
            upstream.request(self.command, self.path.removeprefix(PREFIX), body, dict(self.headers))
            with upstream.getresponse() as answer, suppress(ConnectionError):
                self.send_response_only(answer.status)
                for name, value in answer.getheaders():
                    if name.lower() != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                while piece := answer.read1():
                    self.wfile.write(piece)
            return upstream.close()

        do_GET = do_POST = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as proxy:
        Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}{PREFIX}"
        finally:
            proxy.shutdown()
