"""Other addresses meet only pure functions here. Every connection is to a listener that the test started."""

import ssl
import subprocess

import pytest

from missionlog.agents.network import addresses
from missionlog.consumers.notifications import webhooks
from tests.support.servers import EXTERNAL, eventually, refusal

SPEC = {"goal": "Ship it", "rubric": "It is shipped", **EXTERNAL}
NOT_PUBLIC = """
    0.0.0.0 127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 192.0.0.192 168.63.129.16
    198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fec0::1 fd00:ec2::254 ff0e::1 ::ffff:127.0.0.1 ::10.0.0.1
    64:ff9b::a00:1 2002:7f00:1:: 2001::1
"""


def test_only_global_unicast_addresses_are_public():
    assert not [address for address in NOT_PUBLIC.split() if addresses.is_public(address)]
    assert all(map(addresses.is_public, ["93.184.216.34", "172.32.0.1", "2606:2800:220:1::1"]))


def test_every_spelling_of_a_private_address_is_known_with_no_lookup():
    assert all(map(addresses.is_plainly_private, ["localhost", "A.LocalHost.", "127.1", "0x7f.1", "2130706433", "::1"]))
    assert not any(map(addresses.is_plainly_private, ["example.com", "notlocalhost", "93.184.216.34"]))


def test_a_loopback_webhook_is_refused_unless_the_host_admin_allows_it(receiver, server):
    for client in (server.client, server.client_with("admin", "acme")):
        assert "allow_private" in str(refusal(client.add_webhook, receiver.url))


@pytest.fixture
def lookups(monkeypatch):
    """Every name stands for loopback, and no name server is asked."""
    asked = []

    async def resolve(host):
        asked.append(host)
        return ["127.0.0.1"]

    monkeypatch.setattr(addresses, "resolve", resolve)
    return asked


def first_failure(client, url, **options):
    webhook = client.add_webhook(url, types=["MissionStarted"], **options)
    client.start(SPEC)
    return eventually(lambda: list(client.webhook_failures(webhook.id)))[0].error


def test_a_name_that_stands_for_a_private_address_is_never_connected_to(receiver, lookups, server):
    tenant = server.client_with("admin", "acme")
    assert "not public" in first_failure(tenant, f"http://hooks.test:{receiver.server_port}/")
    assert not receiver.posts


def test_a_redirect_is_not_followed_and_no_proxy_is_used(start_receiver, server, monkeypatch):
    redirecting, elsewhere = start_receiver(), start_receiver()
    redirecting.status, redirecting.location = 307, elsewhere.url
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, elsewhere.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert "307" in first_failure(server.client, redirecting.url, allow_private=True)
    assert not elsewhere.posts


def test_the_checked_address_is_connected_to_and_the_certificate_must_be_the_names(
    start_receiver, lookups, server, tmp_path, monkeypatch
):
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=hooks.test -addext subjectAltName=DNS:hooks.test"
    subprocess.run([*request.split(), "-keyout", "key", "-out", "cert"], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setattr(webhooks, "_tls", lambda: ssl.create_default_context(cafile=tmp_path / "cert"))
    receiver = start_receiver(tls)
    server.client.add_webhook(
        f"https://hooks.test:{receiver.server_port}/", types=["MissionStarted"], allow_private=True
    )
    assert "certificate" in first_failure(
        server.client, f"https://other.test:{receiver.server_port}/", allow_private=True
    )
    assert len(receiver.received(1)) == lookups.count("hooks.test") == 1
    assert receiver.posts[0].headers["Host"] == f"hooks.test:{receiver.server_port}"
