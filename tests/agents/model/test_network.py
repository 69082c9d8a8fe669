"""The way out of the sandbox. Every server is the test's own, on loopback, and no name is really looked up."""

import asyncio
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from missionlog.agents.network import addresses, proxy
from missionlog.cli.run.arguments import mission_from_arguments
from missionlog.domain.mission.hosts import HostAndPort, parse_host
from missionlog.domain.mission.rules.network import MOST_REFUSALS
from missionlog.domain.mission.spec import Sandbox
from missionlog.domain.shared.errors import Invalid
from tests.support.hosts import write
from tests.support.messages import Gate, by_turn, call, finish
from tests.support.servers import refusal

FETCH = """
import http.client, os, sys, urllib.error, urllib.request
for url in sys.argv[1:]:
    try:
        if "//" in url:
            print(urllib.request.urlopen(url, b"x" * 300_000).read().decode())
        else:  # as for HTTPS
            tunnel = http.client.HTTPConnection(os.environ["HTTPS_PROXY"].removeprefix("http://"))
            tunnel.set_tunnel(url)
            tunnel.request("POST", "/tunnelled", b"x")
            print(tunnel.getresponse().read().decode())
    except OSError as error:
        print(str(error)[:40])
"""


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"served {self.headers['Host'].partition(':')[0]}{self.path} {len(body)}".encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def port():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,)).start()
        yield site.server_port
        site.shutdown()


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    names = []

    async def resolve(name):
        names.append(name)
        return ["127.0.0.1"]

    monkeypatch.setattr(addresses, "resolve", resolve)
    return names


def test_a_worker_reaches_only_allowed_hosts_and_more_once_a_person_allows_them(
    api, server, spec, project, port, looked_up
):
    write(project, {"fetch.py": FETCH})
    gate, listed, other = Gate(), f"packages.test:{port}", f"other.test:{port}"
    fetch = call("shell", command=f"python fetch.py http://{listed}/a?b {listed} {other} packages.test:1")
    many = call("shell", command="python fetch.py $(seq -f 'host%g.test' 200) > /dev/null")
    api.scripts["worker"] = by_turn(fetch, fetch.held(gate), many, finish())
    mission = server.client.start(spec | {"workdir": str(project), "sandbox": {"network": [listed]}})
    assert gate.arrived.wait(60)
    told = api.of("worker")[1].results[0]["content"]
    assert "served" not in told and f"127.0.0.1:{port}, as it is the private address of packages.test" in told
    assert f"may not reach {other}" in told and f"missionlog allow-host {mission.id}" in told
    assert set(looked_up) == {"packages.test"}

    owner = server.client_with("operator", "default", on_behalf_of="admin")
    assert refusal(server.client_with("operator", "default", "olive").allow_host, mission.id, "a.test").status == 403
    for loosening in (other, "127.0.0.1", "[::1]:80", "localhost", "a.localhost"):
        assert refusal(owner.allow_host, mission.id, loosening).status == 403
    owner.allow_host(mission.id, "docs.test")
    assert "is not a host" in str(refusal(server.client.allow_host, mission.id, "https://other.test/"))
    server.client.allow_host(mission.id, f"127.0.0.1:{port}")
    server.client.allow_host(mission.id, other.upper())
    gate.release()
    server.wait(mission)
    told = api.of("worker")[2].results[0]["content"]
    assert told.splitlines()[:3] == [
        "served packages.test/a?b 300000",
        "served packages.test/tunnelled 1",
        "served other.test/tunnelled 1",
    ]
    assert "may not reach packages.test:1," in told
    assert len(api.of("worker")[3].results[0]["content"]) < 1500
    feed = [item.text for item in server.client.feed(mission.id)]
    assert sum("may not reach" in line for line in feed) == MOST_REFUSALS
    assert sum(other in line for line in feed) == 2  # refused, and allowed


def test_package_managers_stay_offline_until_a_first_host_is_allowed(api, server, spec, project):
    gate, show = Gate(), call("shell", command="echo npm=$npm_config_offline uv=$UV_OFFLINE cargo=$CARGO_NET_OFFLINE.")
    api.scripts["worker"] = by_turn(show, show.held(gate), finish())
    mission = server.client.start(spec | {"workdir": str(project), "sandbox": {}})
    assert gate.arrived.wait(60)
    server.client.allow_host(mission.id, "packages.test")
    gate.release()
    server.wait(mission)
    before, after = (request.results[0]["content"] for request in api.of("worker")[1:])
    assert "npm=true uv=1 cargo=true." in before
    assert "npm= uv= cargo=." in after and "a new sandbox" in after


@pytest.mark.parametrize("private", ["10.0.0.5", "192.168.1.1", "169.254.0.9", "fd00::5", "64:ff9b::a00:5", "0.0.0.0"])
async def test_of_a_names_addresses_only_the_public_and_the_listed_are_used(monkeypatch, private):
    """Nothing is connected to."""
    found = [private]
    monkeypatch.setattr(addresses, "resolve", lambda name: asyncio.sleep(0, found))
    wanted = HostAndPort("a.packages.test", 443)
    with pytest.raises(proxy.NotAllowed) as refused:
        await proxy.allowed_addresses(wanted, ["*.packages.test"])
    assert await proxy.allowed_addresses(wanted, ["*.packages.test", refused.value.host]) == [private]
    found.append("11.0.0.1")
    assert await proxy.allowed_addresses(wanted, ["*.packages.test"]) == ["11.0.0.1"]
    for name in ("packages.test", "evilpackages.test"):
        with pytest.raises(proxy.NotAllowed):
            await proxy.allowed_addresses(HostAndPort(name, 443), ["*.packages.test"])


@pytest.mark.parametrize(
    "host",
    [
        "",
        "https://a.test",
        "a.test/x",
        "a.test:0",
        "a.test:70000",
        "a b",
        "a.test,b.test",
        "*",
        "*.test",
        "0x7f.1",
        "::1",
        "u:canary@a.test",
        "a..test",
    ],
)
def test_a_malformed_host_is_refused_with_the_mission(host):
    with pytest.raises(Invalid, match="is not a host") as refused:
        mission_from_arguments("Fix the bug", hosts=[host])
    assert "canary" not in str(refused.value)
    with pytest.raises(ValueError, match="is not a host"):
        Sandbox(network=[host])


def test_hosts_are_added_to_those_of_the_file_and_written_one_way(tmp_path):
    write(
        tmp_path,
        {"mission.yaml": "goal: Fix it\nsandbox:\n  read: [data]\n  network: [Bücher.test., '[FD00:0::5]:81']"},
    )
    sandbox = mission_from_arguments(str(tmp_path / "mission.yaml"), hosts=["b.test:8080"]).sandbox
    assert sandbox.network == ("xn--bcher-kva.test", "[fd00::5]:81", "b.test:8080") and sandbox.read == ("data",)
    assert parse_host("b.test").covers(HostAndPort("b.test", 80))
    with pytest.raises(Invalid, match="every host is open"):
        mission_from_arguments("Fix the bug", hosts=["b.test"], sandbox=False)
