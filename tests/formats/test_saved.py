"""What earlier versions stored and exported must open in every later one.

`make.py` made the numbered folders. `1-halfway` is the store of a 0.2.0 server that was killed with work under way.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path

import pytest

from missionlog.app.engine import Engine
from missionlog.app.settings import Settings
from missionlog.cli.render.verifying import verify_export, verify_store
from missionlog.domain.mission.events import MissionEvent
from missionlog.domain.mission.session import EntryRecorded
from missionlog.domain.shared.event import EVENT_TYPES
from missionlog.projections.queries import detail
from missionlog.store.audit.export import ExportReader
from missionlog.store.errors import Undecodable
from missionlog.store.tables.schema import FORMAT_VERSION
from tests.support.servers import refusal

SAVED = sorted(store.parent for store in Path(__file__).parent.glob("*/store.db"))
BEFORE_ANY_WAS_SAVED = datetime(2020, 1, 1, tzinfo=UTC)
REMEDY = "add what is missing to make.py, and save a new folder with it"


@pytest.fixture(params=SAVED, ids=lambda folder: folder.name)
def saved(request, home, clock):
    """The folder, with a copy of its store in the data directory."""
    shutil.copy(request.param / "store.db", home / "missionlog.db")
    clock.skip((BEFORE_ANY_WAS_SAVED - clock()).total_seconds())  # or a server would end the leases that it holds
    return request.param


def key_of(saved):
    return {(saved / "public-key").read_text().strip()}


def execute(store, statement):
    with closing(sqlite3.connect(store)) as connection, connection:
        return connection.execute(statement).fetchall()


def as_far_as_saved(shown, saved):
    """A later version may show more fields."""
    if isinstance(saved, dict):
        return {name: as_far_as_saved(shown[name], value) for name, value in saved.items()}
    return [as_far_as_saved(*pair) for pair in zip(shown, saved, strict=True)] if isinstance(saved, list) else shown


def assert_as_saved(missions, saved):
    expected = json.loads((saved / "missions.json").read_text())
    assert as_far_as_saved({each.id: each.model_dump(mode="json") for each in missions}, expected) == expected


def test_the_saved_stores_hold_every_type_of_event_in_its_present_schema(tmp_path):
    held = set()
    for folder in SAVED:
        rows = execute(shutil.copy(folder / "store.db", tmp_path), "SELECT topic, state FROM missionlog_events")
        held |= {(name, json.loads(state)["schema"]) for name, state in rows}
    assert {(name, event.schema_version) for name, event in EVENT_TYPES.items()} - held == set(), REMEDY


def test_the_saved_exports_hold_every_type_of_event_that_an_export_can():
    lines = [line for folder in SAVED for file in folder.glob("*.jsonl") for line in file.read_text().splitlines()]
    names = [name for name, event in EVENT_TYPES.items() if issubclass(event, MissionEvent | EntryRecorded)]
    wanted = {f"missionlog.{name}" for name in (*names, "Blob", "BlobAbsent") if name != "MissionErased"}
    assert wanted - {json.loads(line)["type"] for line in lines} == set(), REMEDY


def test_a_saved_store_opens_and_shows_what_it_did(saved, home, start_server):
    client = start_server(roles={"api"}).client
    shown = [client.mission(row.id) for row in client.missions()]
    for mission in shown:  # this server has no workers, and says so
        mission.waiting_for[:] = [wait for wait in mission.waiting_for if "volume" not in wait]
    assert_as_saved(shown, saved)
    stored = execute(home / "missionlog.db", "SELECT position FROM missionlog_cursors WHERE name = 'format'")
    assert stored == [(FORMAT_VERSION,)]


def test_a_saved_store_verifies_against_its_checkpoint(saved):
    assert verify_store(saved / "checkpoint", key_of(saved))


def test_saved_exports_verify_and_replay_to_what_the_store_showed(saved):
    missions = []
    for file in saved.glob("*.jsonl"):
        assert verify_export(file, key_of(saved))
        export = ExportReader(BytesIO(file.read_bytes()), key_of(saved))
        list(export)
        missions.append(detail.show(export.mission))
    assert_as_saved(missions, saved)


def test_history_shows_the_same_under_other_limits_and_prices(saved, home):
    command = [sys.executable, "-m", "tests.formats.under_other_rules", home / "missionlog.db"]
    replayed = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert replayed.returncode == 0, replayed.stderr
    expected = json.loads((saved / "missions.json").read_text())
    assert as_far_as_saved(json.loads(replayed.stdout), expected) == expected


def test_a_store_of_a_newer_format_is_refused(saved, home):
    execute(home / "missionlog.db", "UPDATE missionlog_cursors SET position = 99 WHERE name = 'format'")
    with pytest.raises(Undecodable, match=r"format 99.*upgrade"):
        Engine(Settings())


@pytest.mark.parametrize("change", ["""'"schema":1', '"schema":99'""", "'MissionPurged', 'MissionArchived'"])
@pytest.mark.parametrize("saved", [Path(__file__).parent / "1"], indirect=True)
def test_an_event_of_a_newer_version_is_refused_and_the_other_missions_still_open(
    saved, home, start_server, change, logged_errors
):
    renewed = f"state = CAST(replace(state, {change}) AS BLOB) WHERE topic = 'MissionPurged'"
    execute(home / "missionlog.db", f"UPDATE missionlog_events SET {renewed}")
    client = start_server(roles={"api"}).client
    for mission in json.loads((saved / "missions.json").read_text()).values():
        if mission["purged"]:
            assert "a newer missionlog wrote" in str(refusal(client.mission, mission["id"]))
        else:
            assert client.mission(mission["id"]).version == mission["version"]
    assert not verify_store(None, ())
    logged_errors.clear()  # the views are made anew, and cannot show that mission
