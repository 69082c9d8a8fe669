"""Behind a real PgBouncer: session mode works, and the other modes are refused at the start."""

from contextlib import ExitStack

import psycopg
import pytest

from missionlog.store.errors import Unavailable
from missionlog.store.log.database import Database
from tests.audit.conftest import missionlog  # noqa: F401
from tests.support import pgbouncer
from tests.support.parts import require
from tests.support.servers import EXTERNAL


@pytest.fixture
def pooled_url(postgres):
    require(pgbouncer.missing())
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(pgbouncer.PgBouncer(postgres, **settings)).in_front_of(
            postgres.new_database()
        )


@pytest.mark.parametrize("idle_servers", [1, 2, 3])
@pytest.mark.parametrize("round_robin", [0, 1])
def test_transaction_mode_is_refused_however_the_pooler_picks_a_server(pooled_url, round_robin, idle_servers):
    url = pooled_url(pool_mode="transaction", server_round_robin=round_robin)
    with ExitStack() as transactions:
        for _ in range(idle_servers):
            transactions.enter_context(psycopg.connect(url)).execute("SELECT 1")
    with pytest.raises(Unavailable, match="pool_mode = session"):
        Database(url)
    with psycopg.connect(url) as other_program:
        assert other_program.execute("SHOW idle_in_transaction_session_timeout").fetchall() == [("0",)]


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_each_command_that_opens_the_database_names_the_pooler(pooled_url, missionlog, monkeypatch, mode):  # noqa: F811
    monkeypatch.setenv("MISSIONLOG_DATABASE_URL", pooled_url(pool_mode=mode))
    for command in (["ls"], ["verify", "--store"], ["rebuild"]):
        printed = missionlog(*command)
        assert printed.code != 0 and "PgBouncer" in printed.err, command


def test_two_servers_run_a_mission_through_session_mode(pooled_url, start_server):
    url = pooled_url(pool_mode="session", default_pool_size=40)
    one, other = start_server(database_url=url), start_server(database_url=url)
    mission = one.client.start({"goal": "Work", "tasks": [{"key": "a"}], **EXTERNAL})
    other.client.complete(other.claim("task", mission))
    assert one.wait(mission).status == "completed"
