"""A disk that is really full: a small file system that only the commands of one test can see."""

import shlex
import subprocess

from missionlog.agents.environment import sandbox
from tests.support.commands import COMMAND, environment
from tests.support.parts import require
from tests.support.servers import PATIENCE_S

# The pause lets the views catch up, so that the first write to fail is the task's result.
MISSION = """
goal: Outlast it
tasks:
  - {key: fill, run: "echo fill >> ran; sleep 1; cat /dev/zero > DISK/hog; head -c 200000 /dev/urandom | base64"}
  - {key: after, run: echo after >> ran, depends_on: [fill]}
"""
SCRIPT = """
touch shown
missionlog run mission.yaml >> shown 2>&1 &
until grep -q 'disk is full' shown; do kill -0 $! || exit 1; sleep 0.1; done
rm DISK/hog
wait $! || exit 2
cat /dev/zero > DISK/hog
missionlog ls 2> refused && exit 3
rm DISK/hog
missionlog verify --store
"""


def test_a_mission_waits_out_a_full_disk_and_the_cause_is_named(tmp_path, home):
    require(sandbox.unavailable())
    (tmp_path / "mission.yaml").write_text(MISSION.replace("DISK", str(home)))
    script = SCRIPT.replace("DISK", shlex.quote(str(home))).replace("missionlog", shlex.join(COMMAND))
    small_disk = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--size", str(6 * 2**20), "--tmpfs", home]
    ran = subprocess.run(
        [*small_disk, "sh", "-c", script], cwd=tmp_path, env=environment(), capture_output=True, timeout=PATIENCE_S
    )
    assert (ran.returncode, ran.stdout[:6]) == (0, b"Intact"), (tmp_path / "shown").read_text()[-500:]
    assert (tmp_path / "ran").read_text().split() == ["fill", "after"]
    assert "disk is full" in (tmp_path / "refused").read_text()
    assert "Traceback" not in (tmp_path / "shown").read_text() + (tmp_path / "refused").read_text()
