"""Times calls of the Python client and commands, and knows which routes and commands it has not seen yet."""

import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from fastapi.routing import iter_route_contexts
from starlette.routing import compile_path

from missionlog.api.app import create_app
from missionlog.cli.application import app_with
from tests.support.commands import COMMAND

READS = 3
OTHER_ROUTES = ("/metrics",)  # added by the server, and not by `create_app`


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - began) * 1000


def all_routes():
    """Each route's name, with the pattern of its paths, in the order in which the server tries them."""
    served = [(route.path, route.methods) for route in iter_route_contexts(create_app(None).routes) if route.path]
    served += [(path, {"GET"}) for path in OTHER_ROUTES]
    return {f"{verb} {path}": compile_path(path)[0] for path, verbs in served for verb in (verbs or set()) - {"HEAD"}}


def commands_in(group):
    for name, command in group.commands.items():
        if not hasattr(command, "commands") or command.invoke_without_command:
            yield name
        if hasattr(command, "commands"):
            yield from (f"{name} {inner}" for inner in commands_in(command))


def must_cover(wanted, timed):
    if missing := sorted(set(wanted) - set(timed)):
        raise SystemExit(f"These were not timed: {', '.join(missing)}")


class Stopwatch:
    def __init__(self):
        self._times, self.seen = defaultdict(list), set()

    def note(self, name, variant, began):
        self._times[f"{name} ({variant})" if variant else name].append(1000 * (time.perf_counter() - began))
        self.seen.add(name)

    def figures(self):
        return {name: median(times) for name, times in self._times.items()}


class RouteWatch(Stopwatch):
    """A call is named by the request that it sends first, so no figure can be given to the wrong route."""

    def __init__(self, client):
        super().__init__()
        self.routes, self._sent = all_routes(), []
        client.http.event_hooks["request"].append(self._sent.append)

    def once(self, method, *arguments, variant="", **options):
        """A list or a download is read to its end."""
        self._sent.clear()
        began = time.perf_counter()
        answer = method(*arguments, **options)
        answer = list(answer) if isinstance(answer, Iterator) else answer
        self.note(self._route_of(self._sent[0]), variant, began)
        return answer

    def read(self, method, *arguments, **options):
        return [self.once(method, *arguments, **options) for _ in range(READS)][-1]

    def _route_of(self, request):
        for name, pattern in self.routes.items():
            if name.startswith(f"{request.method} ") and pattern.match(request.url.path):
                return name
        raise RuntimeError(f"{request.url.path} is no route.")


class CommandWatch(Stopwatch):
    def __init__(self, env, directory):
        super().__init__()
        self.commands, self._options = (
            set(commands_in(app_with())),
            {"env": env, "cwd": directory},
        )

    def once(self, *arguments, variant="", input="", code=0):
        """Gives its output."""
        words, began = list(map(str, arguments)), time.perf_counter()
        done = subprocess.run([*COMMAND, *words], input=input.encode(), capture_output=True, **self._options)
        name = " ".join(words[:2])
        self.note(name if name in self.commands else words[0], variant, began)
        if done.returncode != code:
            raise RuntimeError(f"{words} exited with {done.returncode}: {done.stdout[-500:]} {done.stderr[-2000:]}")
        return done.stdout.decode(errors="replace")
