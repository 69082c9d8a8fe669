"""Erasing a mission: nothing of it is left, and all around it goes on."""

import asyncio
from itertools import islice

from missionlog.agents.environment import sandbox
from missionlog.domain.events import MissionErased
from missionlog.store.log.repository import Repository
from missionlog.store.log.snapshots import Snapshots
from tests.audit.histories import execute, view_rows
from tests.erasure.canaries import CANARY, files_with, full_of, tables_with
from tests.support.messages import by_turn, call, finish
from tests.support.parts import require
from tests.support.ports import free_port
from tests.support.servers import EXTERNAL, eventually, refusal


def with_a_snapshot(server, mission):
    async def load():
        database = server.engine.database
        await Repository(database, Snapshots(database, "secret", every=2)).get(f"mission/default/{mission.id}")

    server.call(load())
    eventually(lambda: execute(server, "SELECT 1 FROM missionlog_snapshots"))


def owed(server, mission):
    query = "SELECT event_name FROM missionlog_deliveries WHERE event_id LIKE :id"
    return {name for (name,) in execute(server, query, id=f"%{mission.id}%")}


def test_an_erased_canary_is_in_no_table_or_file_and_the_store_still_verifies(
    any_server, start_server, database_url, home, tmp_path, missionlog
):
    server, client = any_server, any_server.client
    client.grant_credits(1000)
    client.add_webhook(f"http://127.0.0.1:{free_port()}/down", allow_private=True)
    other = full_of("bystander", server, client)
    given = {f"{CANARY}.txt": client.upload(CANARY.encode()).id}
    shell = server.run(goal="Copy", files=given, tasks=[{"key": "copy", "run": "cat can*.txt | tee copy.txt"}])
    mission = full_of(CANARY, server, client)
    with_a_snapshot(server, mission)
    eventually(lambda: "MissionSettled" in owed(server, mission))
    (tmp_path / "checkpoint").write_bytes(b"".join(client.checkpoint()))
    charged, _ = client.credits().charged, view_rows(server)
    assert {"missionlog_events", "missionlog_blobs", "missionlog_view_missions"} <= tables_with(CANARY, server)
    assert (home / "work" / shell.id / "copy.txt").read_text() == CANARY

    erased = server.connect(server.token, on_behalf_of="dana").erase(mission.id, "asked to")
    assert missionlog("erase", shell.id).code == 0

    assert (tables_with(CANARY, server), files_with(CANARY, home)) == (set(), [])
    assert execute(server, "SELECT * FROM missionlog_snapshots") == []
    assert (erased.erased_by, erased.status, erased.credits) == ("dana", "satisfied", mission.credits)
    assert client.erase(mission.id, "again") == erased
    assert client.credits().charged == charged > 0
    for read in (client.mission, client.fork, client.pause, lambda name: list(client.export(name))):
        assert refusal(read, mission.id).status == 410
    assert "by dana at" in str(gone := refusal(client.mission, mission.id)) and "asked to" in str(gone)
    assert server.event_names(mission) == ["EventErased"] * mission.version + ["MissionErased"]
    assert [row.id for row in client.missions()] == [other.id] and client.mission(other.id) == other
    [download] = [each for each in client.search("FileDownloaded") if each.subject == mission.id]
    assert (download.actor, download.data["name"]) == ("admin", "")
    assert eventually(lambda: owed(server, mission)) == {"MissionErased"}

    views = view_rows(server)
    assert (missionlog("rebuild").code, view_rows(server)) == (0, views)
    verified = missionlog("verify", "--store", "--checkpoint", tmp_path / "checkpoint")
    assert (verified.code, "2 signed erasures" in verified.out) == (0, True), verified.out
    assert start_server(database_url=database_url, roles={"api"}).client.credits().charged == charged


def test_nothing_stays_of_a_models_work_in_its_sandbox(with_agents, home):
    require(sandbox.unavailable())
    server = with_agents()
    command = f"mkdir -p __pycache__ && echo {CANARY} | tee {CANARY}.txt __pycache__/cached /tmp/scratch"
    server.provider.scripts["worker"] = by_turn(call("shell", command=command), finish())
    rubric = [{"text": "It is there", "check": {"run": f"cat {CANARY}.txt"}}]
    mission = server.run(goal="Write", rubric=rubric, tasks=[{"key": "write"}], eval_interval_s=0)
    assert mission.status == "satisfied" and CANARY in repr(list(server.client.transcript(mission.id)))

    server.client.erase(mission.id)

    assert (tables_with(CANARY, server), files_with(CANARY, home)) == (set(), [])
    assert execute(server, "SELECT owner FROM missionlog_blobs") == []  # in which a search could miss it, if compressed


def test_another_host_forgets_it_and_its_subscribers_are_told(start_server, postgres, tmp_path):
    url = postgres.new_database()
    worker = start_server(database_url=url, home=tmp_path / "worker", volume="worker")
    api = start_server(database_url=url, home=tmp_path / "api", volume="api", roles={"api"})
    mission = worker.run(goal=CANARY, tasks=[{"key": "write", "run": f"echo {CANARY} > out.txt"}])
    listening = worker.client.subscribe(after=0)
    assert CANARY in repr(list(islice(listening, mission.version)))  # and so it is in that server's cache of pages
    assert files_with(CANARY, tmp_path / "worker")

    api.client.erase(mission.id)

    assert CANARY not in repr(list(islice(worker.client.subscribe(after=0), mission.version + 1)))
    assert isinstance(next(listening).event, MissionErased)
    assert refusal(worker.client.steer, mission.id, "More").status == 410
    eventually(lambda: not files_with(CANARY, tmp_path / "worker"))


def test_a_conversation_loses_only_the_lines_of_that_mission(start_server, clock):
    server = start_server(roles={"api"})
    client = server.client
    client.save_agent({"name": "default", "defaults": {"worker": "external", "evaluator": "external"}})

    def run(word, first_message):
        client.say("room", first_message)
        clock.skip(61)  # with no classifier, a plain message becomes a goal after a minute
        [row] = eventually(lambda: list(client.missions("active")))
        for text in (f"More of {word}", "/goal status", "/mission status", f"/pasue {word}", "/goal clear"):
            client.say("room", text)
        return row.id

    first, middle, last = run("first", "/goal first"), run(CANARY, CANARY), run("last", "last")
    before = list(client.messages("room"))
    start, end = (next(n for n, line in enumerate(before) if line.text == text) for text in (CANARY, "last"))
    assert last in str(refusal(client.erase, middle))  # it was told the lines before its own
    client.erase(middle, copies="keep")
    assert list(client.messages("room")) == before[:start] + before[end:]
    client.erase(last)
    assert (list(client.messages("room")), tables_with(CANARY, server)) == (before[:start], set())

    anew = client.say("room", "/goal anew").mission_id  # from what the server had cached of the conversation
    client.cancel(anew)
    assert tables_with(CANARY, server) == set()
    assert client.erase(first, copies="erase").copies_erased == [anew]
    assert list(client.messages("room")) == []
    assert tables_with("/goal first", server) == set()  # which was the conversation's title


def test_copies_are_erased_or_kept_as_asked_and_a_users_directory_is_never_deleted(server, home, tmp_path, missionlog):
    client, write = server.client, [{"key": "write", "run": f"echo {CANARY} >> out.txt"}]
    first = server.run(goal=CANARY, workdir=str(tmp_path), tasks=write)
    fork = server.wait(client.fork(first.id))
    later = server.wait(client.continue_mission(fork.id, "More", tasks=write))
    running = client.continue_mission(later.id, "Wait", tasks=[{"key": "a"}], **EXTERNAL)

    refused = refusal(client.erase, first.id)
    assert (refused.status, all(each.id in str(refused) for each in (fork, later, running))) == (409, True)
    assert running.id in str(refusal(client.erase, first.id, copies="erase"))
    assert refusal(client.erase, running.id).status == 409
    client.erase(fork.id, copies="keep")
    assert (home / "work" / fork.id / "out.txt").exists()  # the continuations work in it
    assert client.mission(later.id) == later

    client.cancel(running.id)
    assert set(client.erase(first.id, copies="erase").copies_erased) == {later.id, running.id}
    assert (tables_with(CANARY, server), files_with(CANARY, home)) == (set(), [])
    assert (tmp_path / "out.txt").read_text() == f"{CANARY}\n"
    assert missionlog("verify", "--store").code == 0


def test_an_erasure_that_cannot_be_recorded_changes_nothing_and_two_at_once_are_one(server, missionlog):
    mission = full_of(CANARY, server, server.client)
    before = execute(server, "SELECT * FROM missionlog_events WHERE originator_id NOT LIKE 'keys/%'")
    refuse = "WHEN new.topic = 'MissionErased' BEGIN SELECT raise(ABORT, 'full'); END"
    execute(server, f"CREATE TRIGGER refuse BEFORE INSERT ON missionlog_events {refuse}")
    assert server.client.http.post(f"/missions/{mission.id}/erase").status_code == 503
    assert execute(server, "SELECT * FROM missionlog_events WHERE originator_id NOT LIKE 'keys/%'") == before
    assert CANARY in next(server.client.artifacts(mission.id)).content
    execute(server, "DROP TRIGGER refuse")

    async def twice():
        return await asyncio.gather(*(asyncio.to_thread(server.client.erase, mission.id) for _ in range(2)))

    first, second = asyncio.run(twice())
    assert (first == second, missionlog("verify", "--store").code) == (True, 0)
