"""Finding and cancelling missions by their metadata."""

import pytest

from missionlog.domain.shared.errors import Invalid
from tests.support.servers import EXTERNAL, refusal


def test_missions_are_found_and_cancelled_by_their_metadata(start_server, database_url):
    server = start_server(database_url=database_url, roles={"api"})
    client, stranger = server.client, server.client_with("admin", "stranger")

    def start(client=client, **metadata):
        return client.start({"goal": "Work", "tasks": [{"key": "a"}], "metadata": metadata, **EXTERNAL}).id

    def found(**metadata):
        return {row.id for row in client.missions(metadata=metadata)}

    odd = "a=b&c%_\0'é" * 1000
    one, two = start(customer="acme", order=7, urgent=True), start(customer="acme", order="7", note="a=b&c%_\0'é")
    other, theirs = start(customer="acme2", odd=odd, nested={"customer": "acme"}), start(stranger, customer="acme")
    assert found(customer="acme") == found(order=7) == found(order="7") == {one, two}
    assert found(customer="acme", urgent=True) == {one} and found(note="a=b&c%_\0'é") == {two}
    assert found(customer="Acme") == found(customer="acme2", order=7) == found(customer="") == set()
    assert client.http.get("/missions?metadata=customer").json()["detail"].startswith("metadata: write KEY=VALUE")
    with pytest.raises(Invalid):
        found(customer=None)
    for too_wide in ({}, {"customer": None}, {"nested": {}}):
        assert refusal(client.cancel_missions, too_wide).status == 422

    client.cancel(two)
    assert client.cancel_missions({"customer": "acme"}, "They left", key="k") == [one]
    later = start(customer="acme")
    assert client.cancel_missions({"customer": "acme"}, "They left", key="k") == [one]
    assert client.mission(one).result.reason == "They left"
    assert {row.id for row in client.missions("active")} == {other, later}
    assert stranger.mission(theirs).status == "running"
    assert client.cancel_missions({"odd": odd}) == [other]


def test_a_steering_answer_does_not_repeat_what_was_said_before(start_server):
    client = start_server(roles={"api"}).client
    mission = client.start({"goal": "Work", "tasks": [{"key": "a"}], **EXTERNAL})
    for word in ("one", "two", "three"):
        client.redirect(mission.id, "a", word)
        answer = client.steer(mission.id, word)
    assert (answer.steering, answer.steering_count, answer.tasks[0].directives) == (["three"], 3, ["three"])
    whole = client.mission(mission.id)
    assert whole.steering == whole.tasks[0].directives == ["one", "two", "three"]
