"""Missions with something in their record, and direct access to the tables behind them."""

import sqlalchemy as sql

from missionlog.projections.maintenance.projector import VIEWS
from tests.support.servers import EXTERNAL

MISSION = {"goal": "Write the report", "rubric": "The report exists", "evaluate_on": "idle", **EXTERNAL}
USAGE = {"model": "claude-haiku-4-5", "input_tokens": 10_000}  # one credit
PAYLOAD = {"to": "board@example.com", "subject": "Résumé\u2028\x1b[2J"}
SECRET = "the-artifact-says-this"


def satisfied(*evidence):
    return {"verdict": "satisfied", "criteria": [{"id": "c1", "met": True, "evidence": evidence}]}


def report(server, **settings):
    """A satisfied mission with an approval, a checkpoint, an artifact and a shell task's transcript."""
    client = server.client
    tasks = [{"key": "write"}, {"key": "print", "run": "echo printed-$((6*7))", "depends_on": ["write"]}]
    mission = client.start({**MISSION, "tasks": tasks, **settings})
    approval = client.ask_approval(server.claim("task", mission), "send_mail", PAYLOAD, checkpoint={"step": 1})
    server.connect(server.token, on_behalf_of="alice").approve(approval, "the board asked")
    made = {"summary": "Written", "metrics": {"pages": 3}, "artifacts": [{"name": "report.md", "content": SECRET}]}
    client.complete(server.claim("task", mission), made, USAGE)
    client.complete(server.claim("evaluation", mission), satisfied("write"))
    return server.wait(mission)


def mixed_run(server):
    """Missions in most states, in two workspaces, and a conversation."""
    client, done = server.client, report(server)
    client.ask_approval(server.claim("task", client.start({**MISSION, "tasks": [{"key": "a"}]})), "pay", 1)
    client.pause(client.start({**MISSION, "metadata": {"team": "red"}}).id)
    client.cancel(client.start(MISSION).id)
    client.start({**MISSION, "propose": True, "tasks": [{"key": "a"}]})
    server.claim("plan", client.start(MISSION), lease_s=3600)
    client.fork(done.id, at=3)
    client.purge(report(server).id)
    server.client_with("operator", "acme").start(MISSION)
    client.say("general", "/mission status")
    return done


def exported(server, mission):
    return b"".join(server.client.export(mission.id))


def execute(server, statement, **parameters):
    with server.engine.database.engine.begin() as connection:
        result = connection.execute(sql.text(statement), parameters)
        return result.all() if result.returns_rows else result.rowcount


def view_rows(server):
    server.call(server.engine.projector.catch_up())
    return {table.name: sorted(map(tuple, execute(server, f"SELECT * FROM {table.name}"))) for table, *_ in VIEWS}
