"""Asks one of the user's tools about the project, in a sandbox that shows it more than any agent's does."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from missionlog.agents.environment import programs, sandbox
from missionlog.agents.environment.caches import Provisions
from missionlog.agents.tools.confined import View
from missionlog.domain.mission.spec import Sandbox

MOST_SECONDS = 60


def ask(view: View, data: Path, program: Path, command: str, variables: Mapping[str, str], read: Sequence[Path]) -> str:
    """It gives nothing if that takes too long, or if a worker could have replaced the program. This blocks."""
    if any(place.is_relative_to(view.origin) for place in (program.absolute(), program.resolve())):
        return ""
    confined = sandbox.confine(view, Sandbox(), data, Provisions.none()._replace(read=list(read)))
    argv = [*confined, "--remount-ro", str(view.shown), "--", "/bin/sh", "-c", f"exec 2>&1; {command}"]
    plain = {"HOME": str(Path.home()), "PATH": f"{program.parent}{os.pathsep}{programs.SYSTEM_PATH}"}
    try:
        done = subprocess.run(
            argv, env={**plain, **variables}, stdin=subprocess.DEVNULL, capture_output=True, timeout=MOST_SECONDS
        )
    except subprocess.TimeoutExpired:
        return ""
    return done.stdout.decode(errors="replace")
