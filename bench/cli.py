"""How long commands take to start, against a bare start of Python: `python -m bench.cli [--quick] [--cpu]`.

With `--cpu` the figures are CPU time, which a busy machine disturbs less. The two floors only import the libraries that
such a command uses.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

MISSIONLOG = str(Path(sys.executable).with_name("missionlog"))
FLOOR = "import gc; gc.disable(); import {}; gc.freeze()"
CLIENT_LIBRARIES = "click, httpcore2, httpx2, rich.table"
STORE_LIBRARIES = "eventsourcing.sqlite, pydantic_settings, sqlalchemy.dialects.sqlite"


def environment(home):
    env = {name: value for name, value in os.environ.items() if not name.startswith("MISSIONLOG_")}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    return env | {"MISSIONLOG_HOME": f"{home}/data"}


def milliseconds(command, home):
    began = time.perf_counter()
    with subprocess.Popen(command, env=environment(home), cwd=home, stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return 1000 * (used.ru_utime + used.ru_stime if "--cpu" in sys.argv else time.perf_counter() - began)


def medians(commands, rounds, home):
    """The commands take turns, so that a slow spell falls on them all. The first round warms the caches."""
    times = [{name: milliseconds(command, home) for name, command in commands.items()} for _ in range(rounds + 1)]
    return {name: round(median(each[name] for each in times[1:]), 1) for name in commands}


@contextmanager
def serving(home):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([MISSIONLOG, "serve", "--port", "0"], env=environment(home), **quiet) as server:
        try:
            while not any(Path(home, "data/servers").glob("*.live")):
                if server.poll() is not None:
                    raise SystemExit("the server did not start")
                time.sleep(0.05)
            yield
        finally:
            server.send_signal(signal.SIGINT)


def main():
    rounds, python = 3 if "--quick" in sys.argv else 15, [sys.executable, "-c"]
    with TemporaryDirectory() as home:
        Path(home, "mission.yaml").write_text("goal: Do nothing\ntasks: [{key: nothing, run: 'true'}]\n")
        alone = {
            "run_one_task_ms": [MISSIONLOG, "run", "mission.yaml"],
            "python_alone_ms": [*python, "pass"],
            "ls_own_engine_ms": [MISSIONLOG, "ls"],
            "floor_own_engine_ms": [*python, FLOOR.format(f"{CLIENT_LIBRARIES}, {STORE_LIBRARIES}")],
        }
        with_server = {
            "python_ms": [*python, "pass"],
            **{f"{name}_ms": [MISSIONLOG, name] for name in ("ls", "show", "tokens")},
            "floor_ms": [*python, FLOOR.format(CLIENT_LIBRARIES)],
        }
        figures = medians(alone, rounds, home)
        with serving(home):
            figures |= medians(with_server, rounds, home)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
