"""The views follow the log a change at a time."""

import json
import random
from contextlib import suppress

import sqlalchemy as sql

from missionlog.client import ApiError
from missionlog.projections.maintenance import projector
from missionlog.projections.maintenance.rebuild import rebuild
from missionlog.projections.views import mission_list
from tests.audit.histories import view_rows
from tests.support.servers import EXTERNAL


def start(client, goal="Go", tasks=1):
    spec = {"goal": goal, "tasks": [{"key": f"t{n}"} for n in range(tasks)], "max_parallel": 100, **EXTERNAL}
    return client.start(spec)


def test_a_change_writes_only_the_rows_that_it_changes(start_server, database_url):
    server = start_server(database_url=database_url, roles={"api"})
    client, mission = server.client, start(server.client, tasks=20)
    asked = [client.ask_approval(job, "mail", None) for job in client.claim("task", limit=20)]
    view_rows(server)
    written = []

    @sql.event.listens_for(server.engine.database.engine, "before_execute")
    def count(connection, statement, rows, row, options):
        if isinstance(statement, sql.Insert):
            rows = json.loads(row["rows"]) if "rows" in row else rows or [row]
            written.extend([statement.table.name.removeprefix("missionlog_view_")] * len(rows))

    client.approve(asked[0])
    client.stop_task(mission.id, "t1")
    client.steer(mission.id, "Go on")
    statuses = [approval.status for approval in client.approvals()]
    assert sorted(statuses) == ["approved", *["pending"] * 18, "void"]
    assert sorted(written) == ["approvals", "approvals", "due", "missions"]


def test_a_mission_whose_rows_cannot_be_made_keeps_no_other_from_the_lists(start_server, monkeypatch, logged_errors):
    def rows(stream, since):
        return mission_list.rows(stream, since) if stream.state.title == "Sound" else 1 / 0

    monkeypatch.setattr(projector, "VIEWS", [mission_list.VIEW._replace(rows=rows)])
    client = start_server(roles={"api"}).client
    broken, sound = start(client, "Broken"), start(client, "Sound")
    assert [row.id for row in client.missions()] == [sound.id]
    assert broken.id in logged_errors.pop().getMessage()


def test_two_projectors_that_take_turns_on_caches_of_any_age_leave_the_rows_of_a_replay(start_server, monkeypatch):
    monkeypatch.setattr(projector, "EVENTS_A_BATCH", 3)
    servers, choose = [start_server(roles={"api"}) for _ in range(2)], random.Random(1).choice
    mission, asked = start(servers[0].client, tasks=12), []
    own = {"mission_id": mission.id}
    steps = [
        lambda client: asked.extend(client.ask_approval(job, "mail", None) for job in client.claim("task", **own)),
        lambda client: asked and client.approve(choose(asked)),
        lambda client: asked and client.deny(asked[-1]),
        lambda client: choose([client.pause, client.resume, client.resume])(mission.id),
        lambda client: choose(range(8)) or client.stop_task(mission.id, f"t{choose(range(12))}"),
    ]
    for _ in range(150):
        with suppress(ApiError):
            choose(steps)(choose(servers).client)
        if not choose(range(3)):
            (server := choose(servers)).call(server.engine.projector._advance())
    followed = view_rows(servers[0])
    assert servers[0].call(rebuild(servers[0].engine.database)) == []
    assert view_rows(servers[0]) == followed
    assert {row[3] for row in followed["missionlog_view_approvals"]} >= {"approved", "denied", "void"}
