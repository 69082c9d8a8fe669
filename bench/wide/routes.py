"""Every route, through the Python client. A list is read to its end, unless its figure says that it is a page."""

import os
from contextlib import closing, suppress
from functools import partial
from itertools import islice

from bench.wide.scene import USAGE
from bench.wide.stopwatch import RouteWatch, must_cover
from missionlog.client import ApiError


def measure(scene):
    watch, long = RouteWatch(scene.client), scene.long_mission()
    for part in (reading, steering, jobs, endings):
        part(scene, scene.client, watch, long)
    for part in (proposals, files, listing, chat, administration, outbound, schedules, outside_the_api):
        part(scene, scene.client, watch)
    must_cover(watch.routes, watch.seen)
    return watch.figures()


def first(count, method):
    def some(*arguments, **options):
        with closing(method(*arguments, **options)) as items:
            return list(islice(items, count))

    return some


def reading(scene, client, watch, long):
    version = watch.read(client.mission, long).version
    watch.read(client.mission, long, at=version // 2, variant="at")
    for method in (client.tasks, client.feed, client.events, client.export, client.approvals):
        watch.read(method, long)
    watch.read(client.artifacts, long, content=False, variant="no content")
    watch.read(client.artifact, long, watch.read(client.artifacts, long)[-1].sha256)
    watch.read(client.causes, long, version)
    watch.read(client.send, "GET", f"/missions/{long}/events/{version}")
    watch.read(first(version, client.subscribe), mission_id=long, after=0)
    watch.read(client.transcript, long, variant="many tasks")
    watch.read(client.entries, long, variant="many tasks")
    watch.read(client.changes, long, variant="many tasks")


def steering(scene, client, watch, long):
    for number in range(3):
        watch.once(client.steer, long, "Go on")
        watch.once(client.pause, long)
        watch.once(client.resume, long)
        watch.once(client.set_budget, long, 10**9 + number)
        watch.once(client.signal, long, f"other{number}")
        watch.once(client.allow_host, long, f"host{number}.test")
        watch.once(client.add_task, long, {"key": (key := f"added{number}"), "wait_for": "go"})
        watch.once(client.redirect, long, key, "Be brief")
        watch.once(client.stop_task, long, key)
    watch.once(client.accept_rubric, scene.with_proposed_rubric(long))
    watch.once(client.reject_rubric, scene.with_proposed_rubric(long))


def jobs(scene, client, watch, long):
    for decide in (client.approve, client.deny):
        watch.once(client.release, scene.running_job(long))
        [job] = watch.once(client.claim, "task", mission_id=long)
        watch.once(client.heartbeat, job, progress=50, usage=USAGE)
        watch.once(decide, watch.once(client.ask_approval, job, "mail", "text"))
        watch.once(client.fail, scene.claim("task", long), "No", retry=False)
        watch.once(client.complete, scene.running_job(long), {"summary": "Done"}, USAGE)


def endings(scene, client, watch, long):
    fork = watch.once(client.fork, long).id
    watch.once(client.cancel, fork)
    scene.settled(fork)
    watch.once(client.purge, fork)
    watch.once(client.erase, fork)
    watch.once(client.cancel_missions, {"batch": "idle"})


def proposals(scene, client, watch):
    spec = scene.spec(scene.size.tasks, propose=True)
    name = watch.once(client.start, spec).id
    watch.once(client.replace_plan, name, spec["tasks"][1:])
    watch.once(client.launch, name)
    client.cancel(name)
    watch.read(client.preview_rubric, [f"Part {number} is done" for number in range(min(scene.size.things, 200))])


def files(scene, client, watch):
    name = scene.coding_mission()
    for method in (client.changes, client.diff, client.transcript, client.entries):
        watch.read(method, name)
    watch.read(client.changes, name, net=True, variant="net")
    watch.read(client.export, name, variant="files")
    watch.read(client.file, name, "notes.txt")
    watch.read(client.blame, name, "notes.txt")
    watch.read(client.patches, name, [f"src/{number}.txt" for number in range(min(scene.size.files, 50))])
    watch.read(client.check_tests, name, "c1")
    entries = watch.read(client.transcript, name, "work")
    watch.read(client.media, name, next(entry for entry in entries if entry.data.get("media")))
    watch.once(client.undo, name)
    watch.once(client.undo, name, redo=True, variant="redo")
    watch.once(client.commit, name, "mended")
    scene.settled(watch.once(client.continue_mission, name, "Go on", max_iterations=1).id)
    client.cancel(watch.once(client.fork, name, variant="files").id)
    watch.once(client.delete_upload, watch.once(client.upload, os.urandom(scene.size.upload_bytes)).id)


def listing(scene, client, watch):
    page = partial(watch.read, variant="page")
    for method in (client.missions, client.approvals, client.notifications, client.search, client.conversations):
        page(first(50, method))
    watch.read(client.missions, q="mend", variant="rare word")
    watch.read(client.missions, status="failed", variant="rare status")
    watch.read(client.missions, metadata={"batch": "none"}, variant="rare metadata")
    watch.read(client.search, "MissionForked", variant="rare type")
    watch.read(client.search, actor="nobody", variant="rare actor")
    for method in (client.stats, client.parked, client.whoami, client.checkpoint):
        watch.read(method)

    def retry_what_is_not_parked():
        with suppress(ApiError):
            client.retry_parked("none")

    watch.read(retry_what_is_not_parked, variant="not parked")


def chat(scene, client, watch):
    watch.read(client.say, "long", "/goal status")
    watch.read(client.say, "n0", "/goal pause", variant="pause")
    watch.read(client.conversation, "long")
    watch.read(client.messages, "long")
    watch.read(client.send, "GET", "/conversations/long/events/1")


def administration(scene, client, watch):
    for method in (
        client.tokens,
        client.agents,
        client.workspaces,
        client.secrets,
        client.credits,
        client.signing_keys,
    ):
        watch.read(method)
    watch.read(client.agent, "n0")
    watch.read(client.workspace, "default")
    watch.read(client.send, "GET", "/workspaces/default/events/1")
    for name in ("one", "two", "three"):
        watch.once(client.revoke_token, watch.once(client.make_token, "auditor").id)
        watch.once(client.send, "POST", "/agents", {"name": name})
        watch.once(client.send, "PUT", f"/agents/{name}", {"instructions": "Be brief"})
        watch.once(client.remove_agent, name)
        watch.once(client.save_secret, name, "value")
        watch.once(client.remove_secret, name)
        watch.once(client.save_workspace, name, retention_days=30)
        watch.once(client.grant_credits, 10, name)
        watch.once(client.delete_workspace, name)
    watch.once(client.rotate_secrets)
    watch.once(client.rotate_keys)


def outbound(scene, client, watch):
    hook = scene.add_webhook(partial(watch.once, client.add_webhook)).id
    watch.read(client.webhooks)
    for method in (client.webhook, client.webhook_failures, client.retry_webhook):
        watch.read(method, hook)
    watch.once(client.remove_webhook, hook)
    watch.once(client.save_channel, "new", f"json://{scene.hook}")
    watch.once(client.send, "PUT", "/channels/new", {"url": f"json://{scene.hook}/other"})
    watch.read(client.channels)
    watch.read(client.send, "GET", "/channels/new")
    for method in (client.channel_failures, client.retry_channel):
        watch.read(method, "new")
    watch.once(client.remove_channel, "new")


def schedules(scene, client, watch):
    schedule = watch.once(client.add_schedule, "@yearly", scene.spec(scene.size.tasks)).id
    watch.read(client.schedules)
    for method in (client.schedule, client.pause_schedule, client.resume_schedule, client.remove_schedule):
        watch.once(method, schedule)


def outside_the_api(scene, client, watch):
    def fetch(path):
        client.http.get(client.url + path, follow_redirects=True).raise_for_status()

    for route in watch.routes:
        if not route.startswith("GET /v1/") and route.startswith("GET "):
            watch.read(fetch, route.removeprefix("GET "))
