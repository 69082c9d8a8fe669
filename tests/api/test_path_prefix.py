"""Behind a reverse proxy that serves missionlog under a path."""

import re
from urllib.parse import urljoin

import pytest

from missionlog.client import Client
from tests.support.prefix_proxy import under_a_prefix
from tests.support.routes import MISSION


@pytest.fixture
def client(start_server):
    server = start_server(roles={"api"})
    with under_a_prefix(server.url) as url, Client(url, server.token) as client:
        yield client


def test_redirects_keep_the_prefix(client):
    for asked, reached in {
        "/v1/missions/?view=active": "/v1/missions?view=active",
        "/v1/conversations/a:b/messages/": "/v1/conversations/a:b/messages",
        "/healthz/": "/healthz",
        "/dashboard": "/",
        "/dashboard/": "/",
    }.items():
        answer = client.http.get(client.url + asked, follow_redirects=True)
        assert (answer.status_code, answer.url) == (200, client.url + reached)
    assert client.http.post("/missions/", json=MISSION, follow_redirects=True).status_code == 201


def test_the_dashboards_files_and_the_openapi_document_lead_through_the_proxy(client):
    page = client.http.get(client.url + "/")
    links = re.findall(r'(?:href|src)="(.*?)"', page.text)
    assert {client.http.get(urljoin(str(page.url), link)).status_code for link in links} == {200}
    document = client.http.get(client.url + "/openapi.json")
    assert urljoin(str(document.url), document.json()["servers"][0]["url"]) == client.url + "/"
    assert "/v1/me" in document.json()["paths"]


def test_the_client_works_also_with_a_payload_that_travels_by_reference(client):
    large = {"a": "x" * 200_000, "b": "y" * 200_000}
    mission = client.start({**MISSION, "metadata": large})
    received = next(client.subscribe(mission_id=mission.id, after=0))
    assert received.envelope.dataref and received.event.spec.metadata == large
    assert client.cancel(mission.id).status == "cancelled"
