"""Whoever goes through the log takes a bounded number of bytes at a time, and still misses nothing."""

from contextlib import closing
from itertools import islice

from missionlog.projections.maintenance.rebuild import rebuild
from missionlog.store.log import recorder, walk
from tests.support.servers import EXTERNAL

READ_BYTES = 50_000


def test_large_events_are_read_a_few_at_a_time(start_server, database_url, receiver, monkeypatch):
    monkeypatch.setattr(recorder, "READ_BYTES", READ_BYTES)
    writer = start_server(database_url=database_url, roles={"api"})
    writer.client.send("POST", "/webhooks", {"url": receiver.url, "allow_private": True})
    missions = [writer.client.start({"goal": "Go", "kind": "goal", **EXTERNAL}) for _ in range(12)]
    for number, mission in enumerate(missions):
        writer.client.signal(mission.id, "large", "x" * (20_000 if number % 4 else 60_000))
    logged = sorted(event.id for mission in missions for event in writer.client.events(mission.id))
    writer.stop()

    reads = []
    kind = type(writer.engine.database.recorder)
    select = kind.select_notifications
    monkeypatch.setattr(kind, "select_notifications", lambda *given: reads.append(page := select(*given)) or page)
    server = start_server(database_url=database_url)
    database = server.engine.database
    with closing(server.client.subscribe(after=0)) as stream:
        assert next(stream).envelope.name == "WebhookAdded"
        assert sorted(each.envelope.id for each in islice(stream, len(logged))) == logged
    assert sorted(event["id"] for event in receiver.received(len(logged))) == logged

    async def walked():
        return [page async for page in walk.pages(database)]

    pages = server.call(walked())
    assert sum(map(len, pages)) == server.call(walk.count(database))
    assert server.call(rebuild(database)) == []
    assert len(list(server.client.missions())) == len(missions)
    sizes = [sum(len(event.state) for event in page) for page in reads + pages if len(page) > 1]
    assert sizes and max(sizes) <= READ_BYTES
