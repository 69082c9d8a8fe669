import pytest

from missionlog.agents.files.mission_files import MissionFiles
from tests.support.trees import ListLog


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def files(home, directory):
    return MissionFiles(home, "default", "mission", directory)


@pytest.fixture
def log():
    return ListLog()


@pytest.fixture
def open_copy(files):
    """Opens tasks' copies, and closes them afterwards."""
    copies = []

    def open_one(owner="task", recorded=(), **options):
        copies.append(files.open_copy(owner, recorded, **options))
        return copies[-1]

    yield open_one
    for copy in copies:
        copy.close()
