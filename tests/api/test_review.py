"""What the dashboard needs of the server: stale edits, tasks by number, spend by day, and a transcript to follow."""

from datetime import timedelta
from decimal import Decimal

import pytest

from missionlog.contracts.models import TranscriptEntry
from tests.support.servers import EXTERNAL, refusal


@pytest.fixture
def server(start_server):
    return start_server()


def batch(server, *tasks, **more):
    return server.client.start({"goal": "Tidy up", "tasks": list(tasks or [{"key": "a"}]), **EXTERNAL, **more})


def test_a_command_is_refused_if_what_its_sender_saw_has_changed(server):
    client, mission = server.client, batch(server, propose=True)

    def send(route, method="POST", **body):
        return client.send(method, f"/missions/{mission.id}/{route}", body)

    send("budget", budget="1M", based_on=mission.version)
    send("budget", max_iterations=30, based_on=mission.version)  # the other field was not touched
    send("plan", "PUT", tasks=[{"key": "b"}], based_on=mission.version)
    for route, method, body in [
        ("budget", "POST", {"budget": None}),
        ("budget", "POST", {"max_iterations": 40}),
        ("plan", "PUT", {"tasks": [{"key": "c"}]}),
        ("launch", "POST", {}),
    ]:
        refused = refusal(send, route, method, based_on=mission.version, **body)
        assert (refused.status, "after you read it" in str(refused)) == (409, True)
    assert refusal(send, "budget", based_on=1).status == 422
    now = client.mission(mission.id)
    assert (now.budget, now.max_iterations, [task.key for task in now.tasks]) == (10**6, 30, ["b"])

    send("launch", based_on=now.version)
    client.add_task(mission.id, {"key": "idle", "wait_for": "never"})
    client.complete(server.claim("task", mission))
    client.add_task(mission.id, {"key": "b"})
    assert refusal(send, "tasks/b/stop", number=1).status == 409
    assert refusal(send, "tasks/b/redirect", directive="Go", number=1).status == 409
    send("tasks/b/stop", number=3)
    assert [task.status for task in client.tasks(mission.id)] == ["completed", "blocked", "cancelled"]


def test_spend_stays_on_its_day_and_what_is_known_of_it_is_counted(start_server, database_url):
    server = start_server(database_url=database_url)
    client, mission = server.client, batch(server, {"key": "a"}, {"key": "b"}, {"key": "c"})
    client.complete(server.claim("task", mission), {}, {"input_tokens": 100_000})
    first = client.mission(mission.id).credits
    server.clock.skip(2 * 86_400)
    client.complete(server.claim("task", mission), {}, {"model": "unheard-of", "input_tokens": 7})
    client.fail(server.claim("task", mission), "no", retry=False)
    stats, least = client.stats(), Decimal("0.25")
    assert [(day.tokens, day.credits) for day in stats.days] == [(100_000, first), (7, least)]
    assert stats.days[1].day - stats.days[0].day == timedelta(2)
    assert (stats.credits, stats.unpriced_missions) == (first + least, 1)
    for shown in (client.mission(mission.id), *client.missions()):
        assert (shown.credits, shown.known_credits) == (None, first + least)


def test_a_transcript_is_followed_across_sessions_with_nothing_missed_or_repeated(start_server, database_url):
    server = start_server(database_url=database_url)
    tasks = [{"key": f"t{number}", "run": f"echo {number}"} for number in range(1, 12)]
    client, mission = server.client, server.run(goal="Count", tasks=tasks, max_parallel=1)
    route = f"/missions/{mission.id}/entries"
    paged = [each.data["text"] for each in client.each(TranscriptEntry, route, limit=4)]
    assert paged == [each.data["text"] for each in client.transcript(mission.id)] == [f"{n}\n" for n in range(1, 12)]
    assert client.entries(mission.id, after=client.entries(mission.id).position).items == []
    [entry] = client.entries(mission.id, job="task-1").items  # and not those of task-10 and task-11
    assert (entry.task, entry.task_number, entry.number) == ("t1", 1, 1)
    assert refusal(list, client.media(mission.id, entry)).status == 404


def test_patches_name_what_made_them_and_are_cut_where_long(server):
    make = "seq 100000 > long.txt; printf '\\0' > blob.bin; echo one > 'a\n@@ b'"
    tasks = [
        {"key": "make", "run": make},
        {"key": "more", "run": 'for name in a*; do echo two >> "$name"; done', "depends_on": ["make"]},
    ]
    client, mission = server.client, server.run(goal="Write", tasks=tasks)
    odd, blob, long = client.patches(mission.id, ["a\n@@ b", "blob.bin", "long.txt", "absent"])
    assert (odd.hunks, [origin.task for origin in odd.made_by]) == ("@@ -0,0 +1,2 @@\n+one\n+two\n", ["make", "more"])
    assert (blob.hunks, long.is_cut, len(long.hunks) <= 200_000) == (None, True, True)
    assert client.send("GET", f"/missions/{mission.id}/diff", query={"task_number": 2}).text.endswith(" one\n+two\n")
