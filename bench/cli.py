"""How long the command takes to start, against a bare start of Python: `python -m bench.cli [--quick]`."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

MISSIONLOG = str(Path(sys.executable).with_name("missionlog"))


def median_ms(command, runs, home):
    env = {name: value for name, value in os.environ.items() if not name.startswith("MISSIONLOG_")}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    times = []
    for _ in range(runs + 1):
        began = time.perf_counter()
        subprocess.run(
            command, env=env | {"MISSIONLOG_HOME": f"{home}/data"}, cwd=home, capture_output=True, check=True
        )
        times.append(time.perf_counter() - began)
    return round(1000 * median(times[1:]), 1)  # the first warms the caches


def main():
    quick = "--quick" in sys.argv
    many, few = (3, 1) if quick else (30, 5)
    with TemporaryDirectory() as home:
        Path(home, "mission.yaml").write_text("goal: Do nothing\ntasks: [{key: nothing, run: 'true'}]\n")
        figures = {
            "python_ms": median_ms([sys.executable, "-c", "pass"], many, home),
            "run_help_ms": median_ms([MISSIONLOG, "run", "--help"], few, home),
            "ls_own_engine_ms": median_ms([MISSIONLOG, "ls"], few, home),
            "run_one_task_ms": median_ms([MISSIONLOG, "run", "mission.yaml"], few, home),
        }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
