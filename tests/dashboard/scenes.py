"""Missions in each state that the dashboard shows. External jobs put them there."""

import io
import sys

import orjson
from PIL import Image

from missionlog.commands.handlers.consequences import change
from missionlog.domain.mission.rules.network import note_refusals
from missionlog.domain.mission.session import EntryRecorded
from missionlog.store.log.streams import mission_stream, session_stream
from tests.support.hosts import repository, write
from tests.support.messages import by_turn, call, calls, finish, verdict
from tests.support.messages_models import CLAUDE
from tests.support.servers import EXTERNAL

RUBRIC = [
    {"text": "Checkout answers within 300 ms at p95", "check": {"metric": "p95_ms", "op": "<=", "value": 300}},
    {"text": "The root cause is named, and a profile shows it"},
    {"text": "Order totals are unchanged on a replay of last week's traffic"},
]
PAYLOAD = {"command": "psql -f migrations/0042_index_cart_items.sql", "database": "staging"}


def task(key, title=None, *after, **more):
    return {"key": key, "title": title, "prompt": f"{title or key}, and report.", "depends_on": after, **more}


def usage(tokens):
    return {"input_tokens": tokens * 9 // 10, "output_tokens": tokens // 10}


def batch(server, goal="Tidy the docs", tasks=({"key": "a"},), **more):
    return server.client.start({"goal": goal, "tasks": list(tasks), **EXTERNAL, **more})


def judged(server, goal, rubric, client=None, **more):
    spec = {"goal": goal, "rubric": rubric, "evaluate_on": "idle", **EXTERNAL, **more}
    return (client or server.client).start(spec)


def finished(server, goal="Summarise March's incident reports", summary="Of 14 incidents, 9 began with a deploy."):
    mission = batch(server, goal, [task("read", "Read the reports"), task("write", "Write the digest", "read")])
    server.client.complete(server.claim("task", mission), {"summary": "All 14 reports are read."}, usage(42_000))
    made = {"summary": summary, "artifacts": [{"type": "report", "name": "digest.md", "content": summary}]}
    server.client.complete(server.claim("task", mission), made, usage(18_000))
    return mission


def in_third_iteration(server):
    """Two verdicts are in. Of the third plan, one task is done, one runs, one waits for a signal and two are next."""
    client = server.client
    goal = "Checkout has slowed to 900 ms at p95 since the March release. Find the cause, fix it, and prove the fix."
    mission = judged(server, goal, RUBRIC, title="Cut checkout latency to 300 ms", budget="2M", priority="high")
    rounds = [(910, 212, "The profile shows an N+1 query in pricing."), (460, 31, "Batching halved the latency.")]
    for p95, queries, summary in rounds:
        client.complete(server.claim("plan", mission), {"tasks": [task("profile", "Profile checkout")]}, usage(30_000))
        job = server.claim("task", mission, lease_s=3000)
        server.clock.skip(240)
        result = {"summary": summary, "metrics": {"p95_ms": p95, "queries": queries}}
        client.complete(job, result, usage(310_000))
        verdict = {
            "verdict": "needs_revision",
            "explanation": f"The cause is shown. Check c1 fails, as p95 is still {p95} ms.",
            "guidance": "Index cart_items, then replay the traffic.",
            "criteria": [{"id": "c2", "met": True, "evidence": ["profile"]}, {"id": "c3", "met": False}],
        }
        server.clock.skip(60)
        client.complete(server.claim("evaluation", mission), verdict, usage(25_000))
    tasks = [
        task("index", "Index cart_items", "profile"),
        task("cache", "Cache tax rates", "profile"),
        task("traffic", "Export traffic", "profile", wait_for="exported"),
        task("replay", "Replay the orders", "index", "cache", "traffic"),
        task("report", "Write the report", "replay", "index"),
    ]
    client.complete(server.claim("plan", mission), {"tasks": tasks}, usage(30_000))
    job = server.claim("task", mission, lease_s=3000)
    server.clock.skip(150)
    result = {"summary": "The cart query no longer scans the table.", "metrics": {"p95_ms": 335, "queries": 29}}
    client.complete(job, result, usage(220_000))
    client.heartbeat(server.claim("task", mission, lease_s=3000), progress=60)
    return mission


def proposed(server, goal="Compare three vector databases for search"):
    tasks = [task("survey", "Survey the options"), task("write", "Recommend one", "survey", max_attempts=5)]
    return batch(server, goal, tasks, propose=True)


def awaiting_approval(server, payload=PAYLOAD, goal="Migrate the staging database"):
    mission = batch(server, goal, [task("migrate", "Apply the migration")])
    server.client.ask_approval(server.claim("task", mission), "shell", payload)
    return mission


def with_rubric_proposal(server, client=None, new="The importer reads every file that is valid CSV"):
    rubric = ["The importer has tests", "The importer reads every file in samples/"]
    mission = judged(server, "Import the supplier's price lists", rubric, client)
    server.client.complete(server.claim("plan", mission), {"complete": True})
    verdict = {
        "verdict": "blocked",
        "criteria": [{"id": "c1", "met": True}, {"id": "c2", "met": False}],
        "proposed_rubric": [rubric[0], new],
        "proposal_evidence": "Two of the samples are scanned images.",
    }
    server.client.complete(server.claim("evaluation", mission), verdict)
    return mission


def stalled(server):
    mission = batch(server, "Fix the flaky upload test")
    job = server.claim("task", mission, lease_s=3000)
    for _ in range(4):
        server.client.heartbeat(job, progress=40)
    return mission


def wide(server, count):
    """Ten layers, in which each task needs two of the layer before."""
    width = count // 10
    needs = [(n - width, n // width * width - 1 - n % 7) if n >= width else () for n in range(count)]
    tasks = [task(f"t{n}", None, *sorted({f"t{need}" for need in needs[n]})) for n in range(count)]
    return batch(server, "Translate the manual", tasks, max_parallel=count)


def researched(server, api, directory):
    """A gain, a loss, and a second gain, which a model makes and so has a cost."""
    repo = repository(directory / "repo", {"value": "1\n"})
    commands = [{"key": key, "run": f"echo {value} > value"} for key, value in {"double": 2, "undo": 0}.items()]
    api.scripts["worker"] = by_turn(call("shell", command="echo 3 > value"), finish())
    return server.run(
        goal="Raise the ranking score",
        research={"repo": str(repo), "score": "cat value", "direction": "maximize"},
        rubric=[{"text": "It has risen", "check": {"metric": "score", "op": ">", "value": 1}}],
        tasks=[*commands, {"key": "triple", "prompt": "Triple it", "depends_on": ["undo"]}],
        max_parallel=1,
    )


def worked_by_model(server, api, said="The notes are missing, so I will write them."):
    api.scripts["worker"] = by_turn(
        call("read_file", path="notes.md"),
        calls(call("write_file", path="notes.md", content=said)).saying(said),
        finish("The notes are written."),
    )
    return server.run(goal="Write the release notes", tasks=[{"key": "notes", "prompt": "Write them"}], sandbox=False)


def png(width=240, height=60):
    content = io.BytesIO()
    Image.linear_gradient("L").resize((width, height)).save(content, "PNG")
    return content.getvalue()


VAT = 'def gross(net):\n    """The price with tax."""\n    return net * 1.2\n'
VAT_TESTS = """from vat import gross


def test_rounds_to_cents():
    assert gross(0.99) == 1.19


def test_whole_amounts():
    assert gross(10) == 12
"""
SUMMARY = (
    "## Rounding is mended\n\n`gross` now rounds to **cents**.\n\n| test | now |\n|---|---|\n| rounding | passes |"
)


def mended(server, api, directory):
    """A model mends a failing test and looks at a chart, a command writes a note, and the evaluator cites evidence."""
    write(directory, {"vat.py": VAT, "test_vat.py": VAT_TESTS})
    (directory / "chart.png").write_bytes(png())
    api.models = CLAUDE  # which take images
    api.scripts["worker"] = by_turn(
        call("read_file", path="chart.png").thinking("The chart may show where the cents go."),
        call("edit_file", path="vat.py", old="net * 1.2", new="round(net * 1.2, 2)").saying("It **never rounds**."),
        finish(f"{SUMMARY}\n\n![The chart](chart.png)"),
    )
    pointers = [
        {"kind": "file", "name": "vat.py", "first_line": 3},
        {"kind": "test", "name": "test_rounds_to_cents"},
        {"kind": "command", "name": "grep round vat.py"},
    ]
    graded = [{"id": "c1", "met": True}, {"id": "c2", "met": True, "evidence": ["fix"], "pointers": pointers}]
    api.scripts["evaluator"] = by_turn(call("shell", command="grep round vat.py"), verdict(criteria=graded))
    tests = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -B -m pytest -q -p no:cacheprovider"
    note = "echo 'Prices are rounded.' > NEWS; cp chart.png copy.png"
    return server.run(
        goal="Round prices to cents",
        rubric=[{"text": "The tests pass", "check": {"run": tests}}, "Rounding happens in one place"],
        tasks=[task("fix", "Mend the rounding"), {"key": "note", "run": note, "depends_on": ["fix"]}],
        workdir=str(directory),
        evaluate_on="idle",
        sandbox={"read": [sys.prefix, sys.base_prefix]},
    )


def commit(server, command):
    async def submit():
        await server.engine.writer.submit(command)

    server.call(submit())


def turns(mission, job, numbers):
    """A command that adds to the job's transcript, for each number, a reply with one call and the call's result."""
    entries = []
    for number in numbers:
        said = {"type": "text", "text": f"Now **step {number}**: the module `part_{number}` still needs a look."}
        use = {"type": "tool_use", "id": f"call-{number}", "name": "shell", "input": {"command": f"make {number}"}}
        result = {"id": use["id"], "name": "shell", "content": f"built part {number}.\n" * 20, "is_error": False}
        entries += [("reply", {"content": [said, use]}), ("tool_result", result)]
    return recording(mission, job, entries)


def recording(mission, job, entries):
    stream = mission_stream(mission.workspace, mission.id)

    def record(tx):
        saved = [(kind, tx.save_blob(stream, orjson.dumps(data))) for kind, data in entries]
        tx.emit(session_stream(stream, job), [EntryRecorded(job=job, kind=kind, sha256=sha) for kind, sha in saved])

    return record


def refuse_host(server, mission, host):
    def rule(state):
        return note_refusals(state, {host: "it is not listed"})

    commit(server, lambda tx: change(tx, mission_stream(mission.workspace, mission.id), rule))
