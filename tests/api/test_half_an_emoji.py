"""A lone surrogate in any JSON is taken as U+FFFD."""

import json
from itertools import product

from missionlog.domain.shared.surrogates import without_lone_surrogates
from tests.support.servers import EXTERNAL, refusal

CUT, MENDED = "😀 cut at \ud83d", "😀 cut at \ufffd"
MISSION = {"goal": CUT, "rubric": "It is done", "tasks": [{"key": "a", "max_attempts": 2}], **EXTERNAL}


def test_only_lone_halves_change():
    for pieces in product(["\ud83d", "\ude00", "\\", "ud83d", "ude00", '"'], repeat=4):
        text = "".join(pieces)
        expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        assert json.loads(without_lone_surrogates(json.dumps(text).encode())) == expected
    assert json.loads(without_lone_surrogates(rb'"\uD83D\uDE00\uD83D"')) == "😀\ufffd"


def test_all_that_a_client_or_a_worker_sends_is_kept(start_server):
    server = start_server()
    client = server.client
    mission = client.start({**MISSION, "metadata": {CUT: [CUT]}})
    assert (mission.goal, mission.metadata) == (MENDED, {MENDED: [MENDED]})
    client.signal(mission.id, "go", {CUT: CUT})
    job = server.claim("task")
    client.heartbeat(job, checkpoint={CUT: CUT})
    client.fail(job, CUT)
    server.clock.skip(600)
    job = server.claim("task")
    assert (job.checkpoint, job.context["last_error"]) == ({MENDED: MENDED}, MENDED)
    client.complete(job, {"summary": CUT, "artifacts": [{"name": "a", "content": CUT}]})
    assert client.mission(mission.id).tasks[0].result.summary == MENDED
    assert [artifact.content for artifact in client.artifacts(mission.id)] == [MENDED]
    [signal] = client.search("SignalSent")
    assert signal.data["data"] == {MENDED: MENDED}
    client.say("room", f"/steer {CUT}")
    assert next(client.messages("room")).text == f"/steer {MENDED}"


def test_a_retry_is_known_however_it_is_ordered(start_server):
    client = start_server(roles={"api"}).client
    first = client.start(MISSION, key="once")
    assert client.start(dict(reversed(MISSION.items())), key="once").id == first.id
    assert refusal(client.start, {**MISSION, "goal": "Another \ud83d"}, key="once").status == 422
