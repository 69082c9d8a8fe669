"""What the roles are told about the place where commands run."""

from missionlog.agents.environment import facts
from missionlog.domain.mission.files.changes import Unrecorded
from missionlog.domain.mission.spec import MissionSpec
from tests.support.hosts import write


def test_the_facts_name_the_toolchains_the_network_and_what_is_read_only(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(write(tmp_path, {"go": "#!/bin/sh"})))
    spec = MissionSpec(goal="Build it", sandbox={"memory": "4GB"})
    told = " ".join(facts.describe(spec, [Unrecorded(path=".venv", reason="environment")], is_confined=True))
    for fact in ("on PATH: go.", "no network", "Read-only in the working directory: .venv.", "4.0 GB of memory"):
        assert fact in told
    assert "Read-only" not in " ".join(facts.describe(spec, [], is_confined=False))
