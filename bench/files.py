"""What recording files costs, and how long reading and undoing take: `python -m bench.files [--quick] [--tree DIR]`.

A scripted model drives a real `missionlog serve`. A call's time is that between two requests to the model, so it holds
all that the engine does for the call. `empty_call_ms` is the same for a tool that does nothing.
"""

import argparse
import json
import re
import subprocess
import time
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.support import messages as model
from tests.support.commands import COMMAND, Serve
from tests.support.trees import FORTY_LINES, make_repository, sh, write

CALLS = 15
GREP = "grep -rnI --exclude-dir=.git --exclude-dir=node_modules"  # which `search_files` leaves out too
ONE_FILE = "echo line >> bench-{}.txt"


def make_tree(root, files, packages):
    write(root, {".gitignore": "node_modules/\n"})
    write(root, {f"src/{n // 100}/{n}.py": f"# {n}\n{FORTY_LINES}" for n in range(files)})
    write(root, {f"node_modules/{n // 50}/{n}.js": "x\n" for n in range(packages)})
    make_repository(root)
    return root


def ms(work, times=1):
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        taken.append(time.perf_counter() - began)
    return round(1000 * median(taken), 1)


def drain(pieces):
    return sum(map(len, pieces))


class FilesBench:
    def __init__(self, api, server):
        self.api, self.server, self.client = api, server, server.client

    def run(self, directory, calls):
        """The mission's id, and the seconds between its start, each request to the model, and its end."""
        moments = [time.perf_counter()]

        def worker(request):
            moments.append(time.perf_counter())
            return calls[request.turn] if request.turn < len(calls) else model.finish()

        self.api.scripts["worker"] = worker
        mission = self.client.start(
            {"goal": "Work", "tasks": [{"key": "a", "prompt": "Work"}], "workdir": str(directory)}
        )
        mission = self.client.wait(mission.id)
        if mission.status != "completed":
            raise RuntimeError(f"The mission is {mission.status}: {mission.tasks[0].error}")
        return mission.id, [later - earlier for earlier, later in pairwise([*moments, time.perf_counter()])]

    def calls(self, tree):
        writes = [model.call("shell", command=ONE_FILE.format(n)) for n in range(CALLS + 1)]
        empty = [model.call("report_progress", percent=n + 1) for n in range(CALLS)]
        # First, or they would run while the copies of the other mission are being removed.
        _, searches = self.run(tree, [model.call("search_files", pattern=f"no such text {n}") for n in range(3)])
        mission, gaps = self.run(tree, writes + empty)
        log_bytes = drain(self.client.export(mission))
        self.client.undo(mission)
        with TemporaryDirectory() as scratch:
            bare_ms = ms(lambda: sh(scratch, ONE_FILE.format(0)), CALLS)
        figures = {
            "first_model_call_ms": gaps[0],
            "first_shell_call_ms": gaps[1],
            "shell_call_ms": median(gaps[2 : CALLS + 2]),
            "empty_call_ms": median(gaps[CALLS + 2 : -1]),
            "search_ms": median(searches[1:4]),
            "merge_and_end_ms": gaps[-1],
        }
        return {name: round(1000 * seconds, 1) for name, seconds in figures.items()} | {
            "bare_command_ms": bare_ms,
            "git_status_ms": ms(lambda: sh(tree, "git --no-optional-locks status --short"), 5),
            "grep_ms": ms(lambda: sh(tree, f"{GREP} 'no such text' . || true"), 3),
            "log_bytes": log_bytes,
        }

    def reads(self, directory, script, path):
        """Each route, and then each command, on the change that the script makes."""
        client = self.client
        mission, gaps = self.run(directory, [model.call("shell", command=script, timeout_s=600)])

        def command(name, *arguments):
            line = [*COMMAND, name, mission, *arguments]
            return ms(lambda: subprocess.run(line, env=self.server.env, stdout=subprocess.DEVNULL, check=True))

        figures = {
            "record_and_merge_ms": round(1000 * sum(gaps[1:]), 1),
            "changes_ms": ms(lambda: list(client.changes(mission))),
            "diff_ms": ms(lambda: drain(client.diff(mission))),
            "diff_without_binary_ms": ms(lambda: drain(client.diff(mission, binary=False))),
            "file_ms": ms(lambda: drain(client.file(mission, path))),
            "undo_ms": ms(lambda: client.undo(mission)),
            "redo_ms": ms(lambda: client.undo(mission, redo=True)),
            "commit_ms": ms(lambda: client.commit(mission, "by-route")),
            **{f"{name}_command_ms": command(name) for name in ("show", "changes", "diff", "commit")},
            "cat_command_ms": command("cat", path),
        }
        if path.endswith(".txt"):
            figures |= {"blame_ms": ms(lambda: client.blame(mission, path)), "blame_command_ms": command("blame", path)}
        return figures | {"undo_command_ms": command("undo"), "peak_mb": self.peak_mb()}

    def peak_mb(self):
        status = Path(f"/proc/{self.server.process.pid}/status").read_text()
        return round(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6)


def measure(scratch, tree, scale):
    tree = tree or make_tree(scratch / "large", 50_000 // scale, 150_000 // scale)
    changes = {
        "one_line": ("echo line > 1.txt", "1.txt"),
        "many_files": (f"for n in $(seq {5000 // scale}); do seq $n $((n + 40)) > $n.txt; done", "1.txt"),
        "large_file": (f"head -c {100_000_000 // scale} /dev/urandom > large", "large"),
    }
    with model.MessagesServer() as api, Serve(env=api.env | {"MISSIONLOG_HOME": str(scratch / "data")}) as server:
        bench, small = FilesBench(api, server), make_tree(scratch / "small", 50, 0)
        bench.run(small, [model.call("shell", command="true")])  # the first mission pays for imports
        figures = {"small_tree": bench.calls(small), "large_tree": bench.calls(tree) | {"peak_mb": bench.peak_mb()}}
        for name, (script, path) in changes.items():
            figures[name] = bench.reads(make_tree(scratch / name, 50, 0), script, path)
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a fiftieth of each size")
    parser.add_argument("--tree", type=Path, help="a large git checkout; the files that it adds there are undone")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), options.tree and options.tree.resolve(), 50 if options.quick else 1)))
