"""Finding events across missions."""

import json

import pytest

from missionlog.projections.queries import search
from tests.audit.histories import MISSION, report
from tests.support.servers import refusal


def test_events_are_found_by_type_actor_and_time_within_one_workspace(any_server, missionlog):
    client, stranger = any_server.client, any_server.client_with("operator", "acme")
    first = report(any_server)
    any_server.clock.skip(100)
    between = any_server.clock()
    foreign, second = stranger.start(MISSION), client.start(MISSION)
    list(client.signing_keys())

    def subjects(*types, **wanted):
        return [event.subject for event in client.search(types, **wanted)]

    assert subjects("MissionStarted") == [first.id, second.id]
    assert subjects("missionlog.MissionStarted", "MissionEnded") == [first.id, first.id, second.id]
    assert subjects("MissionStarted", since=between) == [second.id]
    assert subjects("MissionStarted", until=between) == [first.id]
    assert subjects("MissionStarted", since=second.created_at, until=second.created_at) == [second.id]
    assert {event.id.partition("/")[0] for event in client.search()} == {"mission"}
    assert {event.subject for event in stranger.search()} == {"acme", foreign.id}
    assert subjects(actor="alice") == [first.id]
    [printed] = missionlog("search", "--actor", "alice", "--json").out.splitlines()
    assert json.loads(printed)["type"] == "missionlog.ApprovalDecided"


def test_a_page_looks_at_a_bounded_stretch_and_paging_misses_nothing(any_server, monkeypatch):
    client, mission = any_server.client, report(any_server)
    monkeypatch.setattr(search, "SCANNED_A_PAGE", 5)
    first = client.send("GET", "/events", query={"type": "MissionEnded"}).json()
    assert (first["items"], bool(first["next_cursor"])) == ([], True)
    assert len(list(client.search("MissionEnded"))) == 1
    events = list(client.events(mission.id))
    assert list(client.each(type(events[0]), "/events", limit=2)) == events


@pytest.mark.parametrize(
    "query", [{"type": "MissionStrated"}, {"type": "RequestRecorded"}, {"since": "2030-01-31"}, {"cursor": "x"}]
)
def test_a_search_that_makes_no_sense_is_refused(server, query):
    assert refusal(server.client.send, "GET", "/events", query=query).status == 422
