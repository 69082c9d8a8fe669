"""Every command, and every tool of `missionlog mcp`, with a server running. A figure includes the start."""

import json
import subprocess
import time

from bench.wide.scene import CHECK
from bench.wide.stopwatch import CommandWatch, must_cover
from tests.support.commands import COMMAND, Serve


def measure(scene):
    watch, long = CommandWatch(scene.server.env, scene.scratch), scene.long_mission()
    for part in (looking, steering, auditing):
        part(scene, watch.once, long)
    for part in (proposals, files, administration, outbound):
        part(scene, watch.once)
    mcp_tools(scene, watch, long)
    began = time.perf_counter()
    with Serve(env=scene.server.env):
        watch.note("serve", "until it is ready", began)
    must_cover(watch.commands, watch.seen)
    return watch.figures()


def looking(scene, run, long):
    for name in ("ls", "approvals", "inbox", "stats", "parked", "whoami"):
        run(name)
    for name in ("show", "tasks", "feed", "events", "artifacts", "transcript", "approvals"):
        run(name, long, variant="many tasks")
    run("show", long[-8:], "--json", variant="end of an id, JSON")
    run("search", "--type", "MissionSteered")
    run("tail", "--mission", long, "--after", 0, "--count", scene.size.tasks)
    run("chat", "/goal status", "--conversation", "long")
    run("retry", "none", variant="not parked", code=2)
    run("doctor")


def steering(scene, run, long):
    client = scene.client
    run("steer", long, "Go on")
    run("pause", long)
    run("resume", long, "--detach")
    run("budget", long, "1000M")
    run("signal", long, "other")
    run("allow-host", long, "host.test")
    run("add-task", long, "added", "Do more")
    run("redirect", long, "added", "Be brief")
    run("stop", long, "added")
    for verb in ("accept", "reject"):
        run(verb, scene.with_proposed_rubric(long))
    for verb in ("approve", "deny"):
        run(verb, client.ask_approval(scene.running_job(long), "mail", "text"))
        client.complete(scene.claim("task", long))


def auditing(scene, run, long):
    (scene.scratch / "export").write_text(run("export", long))
    run("verify", "export")
    run("replay", "export", variant="export")
    run("replay", long)
    fork = json.loads(run("fork", long, "--json"))["id"]
    run("cancel", fork)
    scene.settled(fork)
    run("watch", fork, code=1)
    run("drive", fork)
    run("purge", fork)
    run("erase", fork)
    run("cancel", "--metadata", "batch=idle", variant="by metadata")
    for name in ("keys", "checkpoint", "rebuild"):
        run(name)
    run("verify", "--store", variant="store")
    on_postgres = "MISSIONLOG_DATABASE_URL" in scene.server.env
    for arguments in (["backup", "copy.db"], ["compact"]):
        run(*arguments, variant="refused" if on_postgres else "", code=2 if on_postgres else 0)


def proposals(scene, run):
    spec = scene.spec(scene.size.tasks)
    (scene.scratch / "mission.json").write_text(json.dumps(spec))
    name = json.loads(run("run", "mission.json", "--propose", "--json", variant="propose", code=3))["id"]
    (scene.scratch / "plan.yaml").write_text(run("plan", name))
    run("plan", name, "plan.yaml", variant="replace")
    run("launch", name)
    scene.client.cancel(name)
    schedule = json.loads(run("schedule", "add", "@yearly", "mission.json", "--json"))["id"]
    run("schedule", "ls")
    for verb in ("pause", "resume", "rm"):
        run("schedule", verb, schedule)


def files(scene, run):
    run("run", "Mend", "--check", CHECK, "--workdir", scene.project(), variant="with a scripted model's work")
    name = next(scene.client.missions(q="Mend")).id
    for command in ("show", "diff", "changes", "transcript"):
        run(command, name)
    run("cat", name, "notes.txt")
    run("blame", name, "notes.txt")
    run("undo", name)
    run("undo", name, "--redo", variant="redo")
    run("commit", name, "--branch", "mended")
    run("continue", name, "Go on", "--propose", code=3)


def administration(scene, run):
    for name in ("agents", "tokens", "credits", "workspaces", "secrets"):
        run(name)
    (scene.scratch / "agents.json").write_text(json.dumps([{"name": f"a{n}"} for n in range(scene.size.things)]))
    run("agents", "apply", "agents.json")
    run("agents", "show", "a0")
    run("agents", "remove", "a0")
    run("tokens", "revoke", json.loads(run("tokens", "make", "auditor", "--json"))["id"])
    run("workspaces", "show")
    run("workspaces", "set", "acme", "--slots", 5)
    run("credits", "grant", 10, "--workspace", "acme")
    run("workspaces", "delete", "acme", "--yes")
    run("secrets", "set", "new", input="value")
    run("secrets", "rotate")
    run("secrets", "remove", "new")


def outbound(scene, run):
    made = run("webhook", "add", f"http://{scene.hook}", "--type", "StoreRestored", "--allow-private", "--json")
    run("channel", "add", "new", f"json://{scene.hook}")
    for kind, name in (("webhook", json.loads(made)["id"]), ("channel", "new")):
        run(kind, "ls")
        for verb in ("failures", "retry", "rm"):
            run(kind, verb, name)


def mcp_tools(scene, watch, long):
    own = {"mission_id": long}
    calls = {
        "start_mission": {"mission": scene.spec(scene.size.tasks, propose=True)},
        "list_missions": {},
        "watch_mission": own,
        "read_artifact": own | {"name": f"t{scene.size.tasks - 1}"},
        "steer_mission": own | {"text": "Go on"},
        "pause_mission": own,
        "resume_mission": own,
        "set_budget": own | {"budget": "2000M"},
        "add_task": own | {"task": {"key": "more"}},
        "redirect_task": own | {"key": "more", "directive": "Be brief"},
        "stop_task": own | {"key": "more"},
        "send_signal": own | {"name": "another"},
        "cancel_mission": own,
    }
    began, pipes = time.perf_counter(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "mcp"], env=scene.server.env, stderr=subprocess.DEVNULL, **pipes) as mcp:

        def ask(method, **params):
            print(
                json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=mcp.stdin, flush=True
            )
            answer = json.loads(mcp.stdout.readline())
            if "error" in answer or answer["result"].get("isError"):
                raise RuntimeError(f"{method} failed: {answer}")
            return answer["result"]

        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "bench", "version": "1"})
        watch.note("mcp", "until it answers", began)
        must_cover([tool["name"] for tool in ask("tools/list")["tools"]], calls)
        for name, arguments in calls.items():
            began = time.perf_counter()
            ask("tools/call", name=name, arguments=arguments)
            watch.note("mcp", name, began)
