"""What the blocking client and the async one share."""

import asyncio
import re
import subprocess
import sys
from contextlib import aclosing

import httpx2
import pytest

from missionlog.client import ApiError, AsyncClient, Client
from missionlog.client.blocking import ClientMethod
from missionlog.client.client import AllCalls
from tests.support.commands import environment
from tests.support.servers import EXTERNAL, refusal

SERVERS_PACKAGES = {
    *("anthropic", "cryptography", "eventsourcing", "fastapi", "kafka", "psycopg", "pydantic_settings"),
    *("sqlalchemy", "starlette", "uvicorn", "uvloop", "click", "immutables", "msgspec", "orjson"),
}


def test_every_method_serves_both_clients():
    members = {name: member for base in AllCalls.__mro__ for name, member in vars(base).items() if name[0] != "_"}
    assert [name for name, member in members.items() if not isinstance(member, ClientMethod)] == []


async def test_the_async_client_sends_lists_downloads_and_subscribes(server):
    async with AsyncClient(server.url, server.token) as client:
        file = await client.upload(b"data" * 100_000)
        spec = {"goal": "Work", "tasks": [{"key": "a"}], "files": {"in": file.id}, **EXTERNAL}
        claim = asyncio.create_task(client.claim("task", wait_s=60))  # it must not hold up what follows
        mission = await client.start(spec)
        await client.complete((await claim)[0])
        assert [row.id async for row in client.missions()] == [mission.id]
        assert b"".join([piece async for piece in client.file(mission.id, "in")]) == b"data" * 100_000
        async with aclosing(client.subscribe(types=["MissionEnded"], after=0)) as endings:
            assert (await anext(endings)).event.status == "completed"
        with pytest.raises(ApiError, match="no mission"):
            await anext(client.export("absent"))


def test_a_list_that_was_begun_in_an_event_loop_outlives_the_loop(server):
    mission = server.client.start({"goal": "Work", "tasks": [{"key": "a"}, {"key": "b"}], **EXTERNAL})
    listed = server.client.tasks(mission.id)

    async def first():
        return next(listed)

    assert [task.key for task in (asyncio.run(first()), *listed)] == ["a", "b"]


def test_importing_the_client_loads_none_of_the_servers_packages():
    script = "import sys, missionlog.client, missionlog.client.worker; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not SERVERS_PACKAGES & {name.partition(".")[0] for name in modules}
    assert {name.split(".")[1] for name in modules if name.startswith("missionlog.")} <= {
        "client",
        "contracts",
        "domain",
    }
    assert not [name for name in modules if re.match(r"missionlog\.domain\.mission\.(state|rules|folds)", name)]


@pytest.mark.parametrize("command", ["ls", "tokens"])
def test_a_command_that_lists_loads_neither_the_servers_packages_nor_the_models(server, command):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import missionlog.cli.__main__"
    env = environment({"MISSIONLOG_URL": server.url, "MISSIONLOG_TOKEN": server.token})
    modules = subprocess.check_output([sys.executable, "-c", script, command], text=True, env=env).split()
    assert (SERVERS_PACKAGES | {"yaml", "pydantic_core"}) & {name.partition(".")[0] for name in modules} == {"click"}


@pytest.mark.parametrize(("command", "routes"), [("ls", []), ("show", ["missionlog.api.routes.missions"])])
def test_a_command_that_reads_with_no_server_loads_no_workers_and_few_routes(command, routes):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import missionlog.cli.__main__"
    done = subprocess.run([sys.executable, "-c", script, command], capture_output=True, text=True, env=environment({}))
    printed = done.stdout + done.stderr
    assert "no mission" in printed.lower()
    loaded = re.findall(r"missionlog\.(?:agents\.roles|consumers|api\.routes\.\w+)", printed)
    assert loaded == routes


def test_too_many_requests_a_second_are_waited_out_and_other_limits_are_raised():
    def over(limit):
        headers = {"Content-Type": "application/problem+json", "Retry-After": "0"}
        return httpx2.Response(429, json={"detail": "Too much", "limit": limit}, headers=headers)

    answers = [over("requests_per_second"), httpx2.Response(200, json={}), over("active_missions")]
    with Client("http://127.0.0.1", "token") as client:
        client._wire.http = httpx2.Client(base_url=client.url, transport=httpx2.MockTransport(lambda _: answers.pop(0)))
        assert client.send("GET", "/me").json() == {}
        assert (refusal(client.whoami).retry_after_s, answers) == (0, [])
