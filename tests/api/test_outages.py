"""A database that goes away just after a commit must not turn that command's answer into a refusal."""

from pathlib import Path

import pytest

from missionlog.store.errors import Unavailable
from tests.support.routes import MISSION, ROUTES, Tenant

# These need the database again after their commit. A claim's lease runs out, and the others do no harm twice.
SAFE_TO_REPEAT = {"POST /jobs/claim", "POST /keys/rotate", "POST /missions/{mission_id}/purge"}


class Outage:
    """Begins with the next commit, and lasts until `end`."""

    def __init__(self, server, monkeypatch):
        self.has_begun = False
        database, run = server.engine.database, server.engine.database.run
        server.engine.writer.on_commit.append(lambda batch: setattr(self, "has_begun", True))

        async def unless_down(*arguments):
            if self.has_begun:
                raise Unavailable("the test has taken the database away")
            return await run(*arguments)

        monkeypatch.setattr(database, "run", unless_down)

    def end(self):
        self.has_begun = False


@pytest.fixture
def server(start_server):
    return start_server(roles={"api"})


@pytest.mark.parametrize("headers", [{}, {"Idempotency-Key": "k"}], ids=["no key", "key"])
def test_a_command_that_was_committed_is_never_answered_with_503(server, monkeypatch, headers):
    tenant, outage = Tenant(server), Outage(server, monkeypatch)
    tenant.admin.http.headers.update(headers)
    server.client.http.headers.update(headers)
    committed = {}
    for route in [route for route in ROUTES if not route.startswith("GET") and route not in SAFE_TO_REPEAT]:
        fields = {"lease": tenant.job.lease, "usage": {"input_tokens": 1}} if "/jobs/" in route else {}
        status, _ = tenant.request(server.client if route == "POST /credits" else tenant.admin, route, **fields)
        if outage.has_begun:
            committed[route] = status
        outage.end()
    assert len(committed) > 15
    assert {route for route, status in committed.items() if status == 503} == set()


def test_a_fork_that_was_committed_keeps_its_directory(server, monkeypatch, tmp_path):
    (tmp_path / "work.txt").write_text("done so far")
    mission = server.client.start({**MISSION, "workdir": str(tmp_path)})
    outage = Outage(server, monkeypatch)
    server.client.http.post(f"/missions/{mission.id}/fork", json={}, headers={"Idempotency-Key": "k"})
    outage.end()
    [fork] = [server.client.mission(row.id) for row in server.client.missions() if row.id != mission.id]
    assert Path(fork.workdir, "work.txt").read_text() == "done so far"
