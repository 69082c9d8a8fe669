"""Secrets at rest, a workspace's own model key, and its MCP servers."""

import sqlite3
import subprocess
import threading
from contextlib import closing
from http.server import ThreadingHTTPServer
from importlib.util import find_spec

from standardwebhooks import Webhook

from missionlog.agents.network import addresses
from tests.agents.model.test_remote_servers import TOKEN, Handler
from tests.outbound.conftest import Receiver
from tests.support.messages import by_turn, call, finish
from tests.support.parts import require
from tests.support.servers import EXTERNAL, eventually, refusal

WORK = {"goal": "Work", "tasks": [{"key": "a"}]}
OLD_KEY, NEW_KEY = "1" * 32, "2" * 32


def is_stored(home, text):
    """In another process, as closing an SQLite file in this one would drop the server's locks."""
    return subprocess.run(["grep", "-qF", text, *home.glob("missionlog.db*")]).returncode == 0


def test_a_workspaces_own_key_pays_for_its_calls_alone_and_survives_a_rotation(with_agents, home):
    server = with_agents(secret_keys=OLD_KEY)
    provider, hosts_key, own_key = server.provider, server.provider.key, "sk-ant-canary-of-acme"
    tenant = server.client_with("admin", "acme", "ada")

    def run():
        return tenant.wait(tenant.start(WORK).id)

    assert "canary" not in str(refusal(tenant.save_secret, "ANTHROPIC_API_KEY", "canary\nand more"))
    tenant.save_secret("ANTHROPIC_API_KEY", own_key + "\n")
    refused = run()  # the provider takes only the host's key so far, and repeats a wrong one
    assert refused.pause_reason == "provider" and "workspace's secret" in refused.pause_detail
    assert server.run(**WORK).status == "completed"
    provider.key = own_key
    assert run().status == "completed"
    assert tenant.http.get("/secrets").json()["items"] == [{"name": "ANTHROPIC_API_KEY"}]
    [saved] = tenant.http.get("/events", params={"type": "SecretSaved"}).json()["items"]
    assert saved["actor"] == "ada" and not is_stored(home, "canary")

    def restart(keys):
        server.settings = type(server.settings)(**dict(server.settings) | {"secret_keys": keys})
        server.restart()

    restart(NEW_KEY)
    provider.key = hosts_key
    assert "MISSIONLOG_SECRET_KEYS" in run().pause_detail  # and not the host's key instead
    assert server.client.rotate_secrets().unreadable == 1
    restart(f"{NEW_KEY},{OLD_KEY}")
    assert server.client.rotate_secrets().values == 1
    restart(NEW_KEY)
    provider.key = own_key
    assert run().status == "completed"
    tenant.remove_secret("ANTHROPIC_API_KEY")
    provider.key = hosts_key
    assert run().status == "completed"


def test_what_an_older_version_stored_in_the_clear_is_encrypted_and_still_works(server, home):
    secret = "whsec_Y2FuYXJ5IG9mIHRoZSB3ZWJob29r"
    with Receiver() as receiver:
        server.client.add_webhook(receiver.url, types=["MissionStarted"], allow_private=True)
        server.stop()
        assert not is_stored(home, receiver.url)
        with closing(sqlite3.connect(home / "missionlog.db")) as connection, connection:
            connection.execute("UPDATE missionlog_endpoints SET url = ?, secret = ?", [receiver.url, secret])
        server.start()
        eventually(lambda: not is_stored(home, secret))
        assert server.client.rotate_secrets().values == 2
        newest, _ = (home / "secret-keys").read_text().split()
        (home / "secret-keys").write_text(newest)
        server.restart()
        server.client.start(WORK | EXTERNAL)
        receiver.received(1)
        receiver.shutdown()
    assert Webhook(secret).verify(receiver.posts[0].body, receiver.posts[0].headers)


def test_a_tenants_mcp_server_gets_only_its_secrets_and_only_at_a_public_address(with_agents, monkeypatch):
    require(None if find_spec("mcp") else "the mcp package is not installed: pip install '.[mcp]'")
    server = with_agents()
    tenant, provider = server.client_with("admin", "acme"), server.provider

    def first_prompt():
        provider.requests.clear()
        assert tenant.wait(tenant.start(WORK).id).status == "completed"
        return provider.of("worker")[0].text

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.sessions = set()
        threading.Thread(target=http.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{http.server_port}/mcp"
        notes = {"url": url, "headers": {"Authorization": "Bearer $NOTES_TOKEN"}, "confined": False}
        assert tenant.save_agent({"mcp_servers": {"notes": notes}, "allow": ["*"]}).mcp_servers["notes"].confined
        monkeypatch.setenv("NOTES_TOKEN", TOKEN)
        assert "no secret NOTES_TOKEN" in first_prompt()
        tenant.save_secret("NOTES_TOKEN", TOKEN)
        assert "not public" in first_prompt() and not http.sessions

        # The address of a server that the host admin lends is not for a tenant's secret to choose.
        server.client.save_agent({"name": "lent", "mcp_servers": {"notes": notes | {"url": "$WHERE"}}}, "acme")
        tenant.save_secret("WHERE", url)
        tenant.wait(tenant.start(WORK | {"agent": "lent"}).id)
        assert "WHERE is not set" in provider.of("worker")[-1].text and not http.sessions

        monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.1")
        provider.scripts["worker"] = by_turn(call("notes__environment"), finish())
        first_prompt()
        http.shutdown()
    assert "NOTES_TOKEN=[masked $NOTES_TOKEN]" in provider.of("worker")[1].last
