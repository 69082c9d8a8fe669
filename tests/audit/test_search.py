"""Finding events across missions."""

import json

import pytest

from missionlog.projections.queries import search
from missionlog.store.log import search_index
from tests.audit.histories import MISSION, report
from tests.support.servers import refusal


@pytest.mark.parametrize("block", [2, 500], ids=["indexed", "newer than the index"])
def test_events_are_found_by_type_actor_and_time_within_one_workspace(any_server, missionlog, monkeypatch, block):
    monkeypatch.setattr(search_index, "BLOCK", block)
    monkeypatch.setattr(search_index, "BLOCKS_A_LOOKUP", 2)
    client, stranger = any_server.client, any_server.client_with("operator", "acme")
    first = report(any_server)
    any_server.clock.skip(100)
    between = any_server.clock()
    foreign, second = stranger.start(MISSION), client.start(MISSION)
    lent = any_server.client_with("operator", name="portal", on_behalf_of='Zoë "Z"')
    third = lent.start(MISSION | {"metadata": {"token_name": "decoy"}})
    list(client.signing_keys())
    assert bool(any_server.call(search_index.catch_up(any_server.engine.database))) == (block == 2)

    def subjects(*types, **wanted):
        return [event.subject for event in client.search(types, **wanted)]

    assert subjects("MissionStarted") == [first.id, second.id, third.id]
    assert subjects("missionlog.MissionStarted", "MissionEnded") == [first.id, first.id, second.id, third.id]
    assert subjects("MissionStarted", since=between) == [second.id, third.id]
    assert subjects("MissionStarted", until=between) == [first.id]
    assert subjects("MissionStarted", since=second.created_at, until=second.created_at) == [second.id]
    assert {event.id.partition("/")[0] for event in client.search()} == {"mission", "workspace"}
    assert subjects("MissionStarted", actor="portal") == subjects("MissionStarted", actor='Zoë "Z"') == [third.id]
    assert subjects(actor="decoy") == []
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
