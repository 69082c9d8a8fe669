"""Input past a limit is refused with a short message that names the limit, through each way in, and changes nothing."""

import json
from datetime import UTC, datetime
from itertools import repeat

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from missionlog.domain.mission.rules import planning
from missionlog.store.audit.sealed import Sealer
from tests.limits.capped import CAP_BYTES, command
from tests.support.servers import EXTERNAL, refusal

KIB, MIB = 2**10, 2**20
LONG = "x" * (256 * KIB + 1)


def mission(raw=None, **fields):
    """As JSON. `raw` is written in place of a field's `...`, for what Python would not write.

    It needs a model, so `run` would not stay to follow one that got past a limit.
    """
    text = json.dumps({"goal": "Work", "rubric": "It is done", **fields}, default=lambda _: "...")
    return text.replace('"..."', raw) if raw else text


def nested(levels):
    return "[" * levels + "]" * levels


# Each is made only when its test runs.
MISSIONS = {
    "size": (lambda: mission(title="x" * 16 * MIB), "limited to 16 MiB"),
    "keys": (lambda: mission(metadata=dict.fromkeys(range(10_001))), "limited to 10,000 keys"),
    "goal": (lambda: mission(goal=LONG), "limited to 256 KiB"),
    "goal of accents": (lambda: mission(goal="é" * (128 * KIB + 1)), "limited to 256 KiB"),
    "rubric": (lambda: mission(rubric=LONG), "limited to 256 KiB"),
    "rubric in parts": (lambda: mission(rubric=["x" * 2 * KIB] * 129), "limited to 256 KiB"),
    "rubric with a lead-in": (lambda: mission(rubric="x" * 200 * KIB + ":\n" + "- a\n" * 200), "limited to 256 KiB"),
    "prompt": (lambda: mission(tasks=[{"key": "a", "prompt": LONG}]), "limited to 256 KiB"),
    "criteria": (lambda: mission(rubric=["a"] * 201), "limited to 200 criteria"),
    "criteria as text": (lambda: mission(rubric="- a\n" * 201), "limited to 200 criteria"),
    "tasks": (lambda: mission(tasks=[{"key": f"t{n}"} for n in range(10_001)]), "limited to 10,000 tasks"),
    "iterations": (lambda: mission(max_iterations=1001), "less than or equal to 1000"),
    "attempts": (lambda: mission(tasks=[{"key": "a", "max_attempts": 101}]), "less than or equal to 100"),
    "seconds": (lambda: mission(nudge_after_s=1e12), "less than or equal to 31622400"),
    "year": (lambda: mission(tasks=[{"key": "a", "not_before": "9999-01-01T00:00:00Z"}]), "1970 and 9000"),
    "budget": (lambda: mission(budget="1000001B"), "limited to 1,000,000,000,000,000 tokens"),
    "name": (lambda: mission(queue="q" * 101), "limited to 100 of"),
    "key": (lambda: mission(tasks=[{"key": "k" * 201}]), "at most 200 characters"),
    "title": (lambda: mission(title="t" * 501), "at most 500 characters"),
    "depth": (lambda: mission(nested(64), metadata={"a": ...}), "limited to 64 levels"),
    "great depth": (lambda: mission(nested(100_000), metadata={"a": ...}), "limited to 64 levels"),
    "integer": (lambda: mission(metadata={"a": 2**64}), "limited to 64 bits"),
}
# In YAML, aliases reach the limit on values sooner, and such numbers are text.
JSON_ONLY = {
    "values": (lambda: mission(metadata={"a": [0] * 400_001}), "limited to 400,000"),
    "values that are dear to hold": (
        lambda: mission("[" + "[]," * 2 * MIB + "[]]", metadata={"a": ...}),
        "limited to 400,000",
    ),
    "giant integer": (lambda: mission("9" * MIB, metadata={"a": ...}), "limited to 64 bits"),
    "infinity": (lambda: mission("1e999", metadata={"a": ...}), "must be finite"),
}


def aliases(leaf, level="[{}]"):
    """Twelve levels, each of which names the one before ten times."""
    levels = (f"  l{n + 1}: &l{n + 1} {level.format(', '.join([f'*l{n}'] * 10))}\n" for n in range(12))
    return f"goal: x\nmetadata:\n  l0: &l0 {leaf}\n{''.join(levels)}"


YAML_ONLY = {
    "aliases": (lambda: aliases("x"), "aliases written out"),
    "aliases of long text": (lambda: aliases(LONG), "aliases written out"),
    "aliases of a long key": (lambda: aliases(f"{{? {LONG} : 1}}"), "aliases written out"),
    "merges": (lambda: aliases("{a: 1}", "{{<<: [{}]}}"), "aliases written out"),
    "an alias of itself": (lambda: "goal: x\nmetadata: &m {again: *m}\n", "limited to 64 levels"),
    "depth of blocks": (lambda: "- " * 200_000, "limited to 64 levels"),
}
MESSAGES = {
    "plain": (LONG, "limited to 256 KiB"),
    "goal": (f"/goal {LONG}", "limited to 256 KiB"),
    "empty lines": ("/mission Work" + "\n" * 4 * MIB + "Rubric: Done", "limited to 256 KiB"),
    "criteria": ("/mission Work\nRubric:\n" + "- a\n" * 201, "limited to 200 criteria"),
    "budget": ("/goal Work\nBudget: 1000001B", "limited to 1,000,000,000,000,000 tokens"),
}
HEADER = b'{"type":"missionlog.ExportBegan","data":%s}\n'
EXPORTS = {
    "depth": (lambda: HEADER % nested(100_000).encode(), "line 1: it is not JSON"),
    "giant integer": (lambda: HEADER % (b"9" * 100 * KIB), "line 1: it is not JSON"),
    "another program's JSON": (lambda: b"[" + b"[]," * 16 * MIB + b"[]]", "limited to 1 MiB"),
}


def assert_names(limit, message):
    assert limit in message and len(message) < 1000, message[:1000]


def assert_refused(limit, outcome, code=2):
    assert_names(limit, outcome[1])
    assert outcome[0] == code


def post(server, route, content):
    response = server.client.http.post(route, content=content, headers={"Content-Type": "application/json"})
    assert response.status_code in (413, 422), response.text[:1000]
    return response.json()["detail"]


def test_the_cap_holds(capped):
    with pytest.raises(MemoryError):
        capped(bytearray, CAP_BYTES)


FILES = {
    **{f"json: {name}": ("", *row) for name, row in (MISSIONS | JSON_ONLY).items()},
    **{f"yaml: {name}": ("# A comment makes JSON YAML.\n", *row) for name, row in MISSIONS.items()},
    **{f"yaml: {name}": ("", *row) for name, row in YAML_ONLY.items()},
}


@pytest.mark.parametrize(("start", "make", "limit"), FILES.values(), ids=FILES)
def test_a_mission_file(capped, tmp_path, start, make, limit):
    (tmp_path / "mission").write_text(start + make())
    assert_refused(limit, capped(command, "run", tmp_path / "mission"))


@pytest.mark.parametrize(
    "arguments",
    [
        ("run",),
        ("agents", "apply"),
        ("plan", "m0"),
        ("fork", "m0", "--changes"),
    ],
    ids=" ".join,
)
def test_an_endless_file(capped, arguments):
    assert_refused("limited to 16 MiB", capped(command, *arguments, "/dev/zero"))


@pytest.mark.parametrize(("text", "limit"), [(LONG, "256 KiB"), ("- a\n" * 201, "200 criteria")], ids=["size", "count"])
def test_a_rubric_file(capped, tmp_path, text, limit):
    (tmp_path / "rubric.md").write_text(text)
    assert_refused(limit, capped(command, "run", "Work", "--rubric", tmp_path / "rubric.md"))


@pytest.mark.parametrize(("make", "limit"), (MISSIONS | JSON_ONLY).values(), ids=MISSIONS | JSON_ONLY)
def test_a_request(capped_server, make, limit):
    before = list(capped_server.client.missions())
    assert_names(limit, post(capped_server, "/missions", make()))
    assert len(list(capped_server.client.missions())) == len(before)


def test_an_endless_request(capped_server):
    assert_names("limited to 16 MiB", post(capped_server, "/missions", repeat(b" " * MIB)))


@pytest.mark.parametrize(("text", "limit"), MESSAGES.values(), ids=MESSAGES)
def test_a_chat_message(capped, capped_server, tmp_path, text, limit):
    assert_names(limit, str(refusal(capped_server.client.say, "general", text)))
    assert list(capped_server.client.messages("general")) == []
    assert_refused(limit, capped(command, "chat", text))
    if text.startswith("/"):
        (tmp_path / "mission.txt").write_text(text)
        assert_refused(limit, capped(command, "run", tmp_path / "mission.txt"))


REPORTS = {
    "usage": ({}, {"input_tokens": 10**10 + 1}, "less than or equal to 10000000000"),
    "metric": ({"metrics": {"n": 2**64}}, None, "limited to 64 bits"),
    "artifact": ({"artifacts": [{"name": "a", "content": "x" * 16 * MIB}]}, None, "limited to 16 MiB"),
}


@pytest.mark.parametrize(("result", "usage", "limit"), REPORTS.values(), ids=REPORTS)
def test_a_workers_report(capped_server, result, usage, limit):
    client = capped_server.client
    started = client.start({"goal": "Work", "tasks": [{"key": "a"}], **EXTERNAL})
    [job] = client.claim("task", mission_id=started.id, wait_s=60)
    assert_names(limit, str(refusal(client.complete, job, result, usage)))
    assert client.mission(started.id).tasks[0].status == "running"


def test_a_giant_grant_of_credits(capped_server):
    assert_names("1000000000000", str(refusal(capped_server.client.grant_credits, "1e999999999")))


def test_the_tasks_of_a_whole_mission(server, monkeypatch):
    """With the limit lowered, since it takes ten of the largest plans to reach it."""
    monkeypatch.setattr(planning, "MAX_MISSION_TASKS", 2)
    started = server.client.start({"goal": "Work", "tasks": [{"key": "a"}, {"key": "b"}], **EXTERNAL})
    assert_names("a mission is limited to 2 tasks", str(refusal(server.client.add_task, started.id, {"key": "c"})))


@pytest.mark.parametrize("verb", ["verify", "replay"])
def test_an_endless_export(capped, verb):
    assert_refused("limited to 1 MiB", capped(command, verb, "/dev/zero"), code=1)


def test_a_huge_line_in_an_export(capped, tmp_path):
    sealer = Sealer(Ed25519PrivateKey.generate(), "/test", "test", datetime.now(UTC))
    with (tmp_path / "export.jsonl").open("wb") as file:
        file.write(sealer.first("ExportBegan", stream="mission/default/m0"))
        file.truncate(2 * CAP_BYTES)  # sparse, so it takes no room
    assert_refused("limited to 256 MiB", capped(command, "verify", file.name), code=1)


@pytest.mark.parametrize(("make", "limit"), EXPORTS.values(), ids=EXPORTS)
def test_an_export(capped, tmp_path, make, limit):
    (tmp_path / "export.jsonl").write_bytes(make())
    assert_refused(limit, capped(command, "verify", tmp_path / "export.jsonl"), code=1)
