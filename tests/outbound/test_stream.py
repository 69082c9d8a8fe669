import asyncio
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path

import httpx2
import pytest

from missionlog.api.streaming import broadcast, subscription
from missionlog.client import Client, Unreachable
from missionlog.client.events import typed
from missionlog.domain.conversation.conversation import MessagePosted
from missionlog.domain.mission import events as e
from tests.support.servers import EXTERNAL, PATIENCE_S, eventually, refusal

SPEC = {"goal": "Ship it", "rubric": "It is shipped", **EXTERNAL}


@contextmanager
def stream(client, headers=None, **query):
    """The raw messages. The first only tells the position."""
    with client.http.stream("GET", "/events/stream", params=query, headers=headers, timeout=PATIENCE_S) as response:
        assert response.status_code == 200
        yield iter(httpx2.EventSource(response))


def take(messages, count):
    return list(islice((message for message in messages if message.data), count))


def until(subscribed, last):
    with closing(subscribed):
        received = []
        for each in subscribed:
            received.append(each)
            if last(each):
                break
        return received


def is_ending(received):
    return isinstance(received.event, e.MissionEnded)


def ended_mission(client):
    return client.cancel(client.start(SPEC).id)


def test_a_stream_resumes_exactly_after_any_message(start_server, database_url):
    client = start_server(database_url=database_url).client
    logged = [event.id for _ in range(2) for event in client.events(ended_mission(client).id)]
    with stream(client, after=0) as messages:
        whole = take(messages, len(logged))
    assert [message.json()["id"] for message in whole] == logged
    for done, message in enumerate(whole[:-1], 1):
        with stream(client, {"Last-Event-ID": message.id}, after=0) as messages:
            assert take(messages, len(whole) - done) == whole[done:]
    with stream(client, after=0, mission_id=whole[-1].json()["subject"]) as messages:
        assert take(messages, len(whole) // 2) == whole[len(whole) // 2 :]


def test_only_a_client_that_accepts_nothing_but_zstd_gets_it(server):
    count = len(list(server.client.events(ended_mission(server.client).id)))
    asked = server.client._subscription({}, 0).headers["Accept-Encoding"]
    with ExitStack() as both:
        packed, plain = (
            both.enter_context(server.client.http.stream("GET", "/events/stream?after=0", headers=headers))
            for headers in ({"Accept-Encoding": asked}, {"Accept-Encoding": "gzip, deflate, br, zstd"})
        )
        assert [each.headers.get("Content-Encoding") for each in (packed, plain)] == ["zstd", None]
        assert take(httpx2.EventSource(packed), count) == take(httpx2.EventSource(plain), count)


def test_a_stream_from_now_tells_its_position_at_once(server):
    ended_mission(server.client)
    with stream(server.client) as messages:
        bookmark = next(messages)
    missed = server.client.start(SPEC)
    with stream(server.client, {"Last-Event-ID": bookmark.id}) as messages:
        [first] = take(messages, 1)
    assert (bookmark.data, first.json()["subject"], first.json()["sequence"]) == ("", missed.id, "0000000001")


def test_a_subscriber_sees_only_public_events_of_its_own_workspace(server):
    tenant = server.client_with("operator", "acme")
    other = ended_mission(server.client)
    ended_mission(tenant)
    received = until(tenant.subscribe(after=0), is_ending)
    assert {each.envelope.source for each in received} == {"/missionlog/acme/workspaces", "/missionlog/acme/missions"}
    assert refusal(next, tenant.subscribe(mission_id=other.id)).status == 404
    assert refusal(tenant.send, "GET", f"/missions/{other.id}/events/1").status == 404
    assert refusal(tenant.send, "GET", "/workspaces/default/events/1").status == 404


@pytest.mark.parametrize("live", [True, False])
def test_a_conversation_comes_with_the_events_of_its_missions(server, live):
    def talk():
        for name in ("elsewhere", "here"):
            for text in ("/goal Tidy up", "/goal clear"):
                answer = server.client.send("POST", f"/conversations/{name}/messages", {"text": text}).json()
        return answer["mission_id"]

    mission_id = None if live else talk()
    with stream(server.client, conversation="here", after=0) as messages:
        next(messages)
        mission_id = mission_id or talk()
        seen = []
        while ("missionlog.MissionEnded", mission_id) not in seen:
            seen += [(message.json()["type"], message.json()["subject"]) for message in take(messages, 1)]
    assert seen[:2] == [("missionlog.MessagePosted", "here"), ("missionlog.MissionStarted", mission_id)]
    assert {subject for _, subject in seen} == {"here", mission_id}


def test_types_are_filtered_by_name_or_class(server):
    ended_mission(server.client)
    received = until(server.client.subscribe(after=0, types=["missionlog.MissionStarted", e.MissionEnded]), is_ending)
    assert [type(each.event) for each in received] == [e.MissionStarted, e.MissionEnded]


def test_a_bad_request_is_refused_before_the_stream_starts(server):
    assert refusal(next, server.connect("wrong").subscribe()).status == 401
    assert refusal(next, server.client_with("worker").subscribe()).status == 403
    assert "MissionEnd'" in str(refusal(next, server.client.subscribe(types=["MissionEnd"])))
    assert "another store" in str(refusal(next, server.client.subscribe(after=10**30)))
    assert refusal(server.client.send, "GET", "/events/stream", query={"after": "soon"}).status == 422


def test_a_token_revoked_in_another_process_ends_the_stream_before_any_later_event(start_server):
    server, other = start_server(), start_server()
    made = server.client.make_token("auditor")
    with stream(server.connect(made.token)) as messages:
        next(messages)
        other.client.revoke_token(made.id)
        other.client.start(SPEC)
        assert take(messages, 1) == []


@pytest.mark.parametrize("coding", ["identity", "zstd"])
def test_a_quiet_stream_is_kept_alive_and_ends_with_the_server(server, monkeypatch, coding):
    monkeypatch.setattr(broadcast, "TICK_S", 0.02)
    monkeypatch.setattr(subscription, "KEEP_ALIVE_S", 0.01)
    with server.client.http.stream("GET", "/events/stream", headers={"Accept-Encoding": coding}) as response:
        lines = response.iter_lines()
        assert ": ping" in lines
        server.stop()
        assert not [line for line in lines if line.startswith("data")]


def test_the_reader_runs_only_while_there_are_subscribers(server):
    async def readers():
        return sum(task.get_coro().__qualname__ == "Broadcast._read" for task in asyncio.all_tasks())

    with stream(server.client) as one, stream(server.client) as another:
        next(one), next(another)
        assert server.call(readers()) == 1
    eventually(lambda: server.call(readers()) == 0)


def test_a_slow_subscriber_falls_out_of_the_window_and_misses_nothing(server, monkeypatch):
    monkeypatch.setattr(broadcast, "WINDOW_BYTES", 1)
    monkeypatch.setattr(broadcast, "EVENTS_A_READ", 7)
    mission = server.client.start(SPEC)
    with stream(server.client, mission_id=mission.id) as messages:
        next(messages)
        for number in range(80):  # more than the sockets hold
            server.client.send("POST", f"/missions/{mission.id}/signals/s{number}", {"data": "x" * 200_000})
        assert [message.json()["data"]["name"] for message in take(messages, 80)] == [f"s{n}" for n in range(80)]


def test_a_large_payload_travels_by_reference_and_subscribe_fetches_it(server):
    mission, data = server.client.start(SPEC), "x" * 300_000
    server.client.send("POST", f"/missions/{mission.id}/signals/big", {"data": data})
    with stream(server.client, after=0, type="SignalSent") as messages:
        [message] = take(messages, 1)
    assert "data" not in message.json() and len(message.data) < 1000
    assert server.client.http.get(server.url + message.json()["dataref"]).json() == {"name": "big", "data": data}
    [received] = until(server.client.subscribe(after=0, types=[e.SignalSent]), bool)
    assert received.event == e.SignalSent(name="big", data=data)


def test_a_large_chat_message_is_fetched_too(server):
    text = '"' * 200_000  # twice the size as JSON
    server.client.send("POST", "/conversations/here/messages", {"text": text})
    [received] = until(server.client.subscribe(after=0, types=[MessagePosted]), bool)
    assert received.envelope.dataref and received.event.text == text


def test_subscribe_goes_on_through_a_restart_with_each_event_once(server):
    mission = server.client.start(SPEC)
    subscribed = server.client.subscribe(mission_id=mission.id, after=0)
    first = next(subscribed)
    server.restart()
    server.client.cancel(mission.id)
    received = [first, *until(subscribed, lambda each: isinstance(each.event, e.MissionSettled))]
    assert [each.envelope for each in received] == list(server.client.events(mission.id))


def test_subscribe_gives_up_when_asked_to(server):
    server.client.start(SPEC)
    subscribed = server.client.subscribe(after=0, give_up_s=0)
    next(subscribed)
    server.stop()
    with pytest.raises(Unreachable):
        list(subscribed)


def test_subscribe_drops_duplicates_and_tolerates_what_a_newer_server_sends(server):
    known = next(server.client.events(server.client.start(SPEC).id))
    unknown = known.model_copy(update={"type": "missionlog.NotInventedYet"})
    frames = [(1, known), (1, known), (2, unknown), (1, known), (3, known.model_copy(update={"schemaversion": 99}))]
    body = "".join(f"id: {position}\ndata: {event.model_dump_json()}\n\n" for position, event in frames)
    answer = httpx2.Response(200, text=body, headers={"Content-Type": "text/event-stream"})
    with Client(server.url, server.token) as client:
        client._wire.http = httpx2.Client(base_url=server.url, transport=httpx2.MockTransport(lambda _: answer))
        received = list(islice(client.subscribe(), 3))
    assert [(each.position, each.event) for each in received] == [(1, typed(known)), (2, None), (3, None)]
    assert isinstance(received[0].event, e.MissionStarted) and received[1].envelope.data == known.data


def test_the_example_in_the_docs_prints_an_ending(server):
    example = (Path(__file__).parents[2] / "docs/events.md").read_text().split("```python")[1].split("```")[0]
    mission = ended_mission(server.client)

    def stop(*printed):
        raise InterruptedError(*printed)

    with pytest.raises(InterruptedError) as stopped:
        exec(example, {"url": server.url, "token": server.token, "print": stop})
    assert stopped.value.args == (mission.id, "cancelled")
