"""A workspace's settings, and each of its limits."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from missionlog.client import ApiError
from missionlog.commands.handlers.workspaces import HOST_ADMIN
from missionlog.commands.messages.steering import SendSignal
from missionlog.commands.runtime.requests import Request
from missionlog.domain.billing.ceiling import PlannedCall, WaitForOtherCalls
from missionlog.domain.mission.outcomes import LimitReached
from missionlog.domain.shared.access import Actor
from missionlog.domain.workspace.settings import WorkspaceSettings
from missionlog.domain.workspace.workspace import WorkspaceConfigured
from tests.support.servers import EXTERNAL, eventually, refusal
from tests.support.story import MODELS, Story, World

IDLE = {"goal": "Wait", "tasks": [{"key": "a"}], **EXTERNAL}


def over_limit(response):
    assert response.status_code == 429 and int(response.headers["Retry-After"]) >= 1
    return response.json()["limit"]


def test_a_tenant_can_only_tighten_its_settings_and_deleting_it_ends_everything(start_server):
    server = start_server(roles={"api"}, workspace_slots=4)
    host, tenant = server.client, server.client_with("admin", "acme", "ada")
    host.save_workspace("acme", limits={"active_missions": 5}, retention_days=30)
    for looser in ({"slots": 5}, {"active_missions": 6}, {"active_missions": None}):
        assert refusal(tenant.save_workspace, "acme", limits=looser).status == 403
    for looser in ({"retention_days": None}, {"retention_days": 31}, {"allow_run": True}):
        assert refusal(tenant.save_workspace, "acme", **looser).status == 403
    assert refusal(host.save_workspace, "acme", limits={"slots": 0}).status == 422
    saved = tenant.save_workspace("acme", limits={"active_missions": 3})
    assert (saved.limits.slots, saved.effective_limits.slots, saved.retention_days) == (None, 4, 30)
    assert host.workspace("default").effective_limits.slots is None
    changes = tenant.http.get("/events", params={"type": "WorkspaceConfigured"}).json()["items"]
    assert [change["actor"] for change in changes] == ["admin", "ada"]

    mission = tenant.start(IDLE)
    tenant.save_secret("TOKEN", "a value")
    host.delete_workspace("acme")
    assert refusal(tenant.whoami).status == 401
    state = server.call(server.engine.repository.get(f"mission/acme/{mission.id}")).state
    assert state is None or state.status == "cancelled"
    assert [each.name for each in host.workspaces()] == ["default"]
    assert refusal(host.workspace, "acme").status == 404
    assert refusal(host.make_token, "admin", workspace="acme").status == 409
    assert refusal(host.save_workspace, "acme").status == refusal(host.delete_workspace, "default").status == 409


def test_two_servers_share_the_limits_on_missions_requests_and_bytes(start_server, database_url):
    servers = [start_server(roles={"api"}, database_url=database_url) for _ in range(2)]
    host = servers[0].client
    token = host.make_token("admin", workspace="acme").token
    one, other = (server.connect(token) for server in servers)

    earlier = one.start(IDLE)
    host.save_workspace("acme", limits={"active_missions": 3})
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda client: client.http.post("/missions", json=IDLE), [one, other] * 4))
    assert [over_limit(each) for each in answers if each.is_error] == ["active_missions"] * 6
    assert refusal(one.fork, earlier.id).status == 429
    other.cancel(earlier.id)
    last = one.start(IDLE)

    room = 100_000
    host.save_workspace("acme", limits={"stored_bytes": one.workspace("acme").usage.stored_bytes + room})
    other.save_workspace("acme")  # so that it has read the limit

    def upload(client):
        with suppress(ApiError):
            return client.upload(b"x" * (room * 3 // 5))

    with ThreadPoolExecutor(2) as threads:
        [kept] = list(filter(None, threads.map(upload, [one, other]))) or [upload(one)]
    for body in (b"y" * room, iter([b"y" * room])):  # with a length, and without
        assert over_limit(one.http.post("/files", content=body)) == "stored_bytes"
    assert over_limit(one.http.post(f"/missions/{last.id}/steer", json={"text": "z" * room})) == "stored_bytes"
    one.cancel(last.id)
    assert over_limit(one.http.post("/missions", json=IDLE | {"files": {"copy": kept.id}})) == "stored_bytes"
    one.delete_upload(kept.id)
    assert upload(other)

    host.save_workspace("acme", limits={"requests_per_second": 5})
    other.save_workspace("acme")
    later = datetime.now(UTC) + timedelta(minutes=1)  # a second in which nothing has been asked yet
    for server in servers:
        server.engine.writer.clock = lambda: later
    answers = [client.http.get("/me") for client in [one, other] * 6]
    assert [over_limit(each) for each in answers if each.is_error] == ["requests_per_second"] * 7

    metrics, auditor = f"{servers[0].url}/metrics", servers[0].client_with("auditor")
    assert 'refusals_total{reason="requests_per_second",workspace="acme"} 3' in auditor.http.get(metrics).text
    assert one.http.get(metrics).status_code == 403
    assert "acme" not in one.http.get(metrics, headers={"Authorization": ""}).text


def limited(**limits):
    world, configured = World(), WorkspaceConfigured(settings=WorkspaceSettings(limits=limits))
    world.commit(lambda tx: tx.emit("workspace/acme", [configured]))
    return world, HOST_ADMIN._replace(workspace="acme")


def test_a_plan_that_waits_for_one_of_its_workspaces_slots_is_not_given_up():
    world, actor = limited(slots=1)
    busy, waiting = Story(world, actor, tasks=[{"key": "a", "timeout_s": 10**6}]), Story(world, actor)
    proof = busy.claim("task")
    for _ in range(5):
        waiting.wait(1000)
    assert len(waiting.events("MissionDelayed")) == 1 and not waiting.events("PlannerNudged")
    busy.work(proof)
    waiting.plan("a")
    assert waiting.due == ["task"] and waiting.events("DelayEnded")


def test_the_days_credits_are_a_ceiling_and_the_next_day_resumes_the_mission():
    world, actor = limited(credits_per_day=30)
    first, second = (Story(world, actor, tasks=[{"key": "a"}]) for _ in range(2))
    call = PlannedCall(MODELS.default, most_input_tokens=1_000, max_tokens=16_000)
    spending, waiting = first.claim("task"), second.claim("task")
    assert first.allow(spending, call) == call
    assert isinstance(second.allow(waiting, call), WaitForOtherCalls)

    per_token = MODELS.prices[MODELS.default].rates_at(1).input / 10_000
    first.report(spending, tokens=int(Decimal("29.9") / per_token))
    reached = second.allow(waiting, call)
    assert isinstance(reached, LimitReached)
    second.finish(waiting, reached)
    first.report(spending, tokens=int(1 / per_token))  # reported after the fact, as an external worker does
    assert first.status == second.status == ("paused", "limit")
    first.cancel()

    world.restart()
    for story in (first, second):
        story.wait(24 * 3600)
    assert first.status == "cancelled" and second.allow(second.claim("task"), call) == call


def test_a_limit_pauses_model_work_and_raising_it_resumes_it(with_agents):
    server = with_agents(workspace_credits_per_day="0.01")
    tenant, spec = server.client_with("admin", "acme"), {"goal": "Work", "tasks": [{"key": "a"}]}
    mission = tenant.wait(tenant.start(spec).id)
    assert mission.pause_reason == "limit" and "for the day" in mission.pause_detail and not server.provider.requests
    server.client.save_workspace("acme", limits={"credits_per_day": 1000})
    eventually(lambda: tenant.mission(mission.id).status == "completed")
    spent = tenant.workspace("acme").usage.credits_today
    assert spent == tenant.mission(mission.id).credits > 0
    shown = server.client.http.get(f"{server.url}/metrics").text
    assert 'workspace_credits_total{workspace="acme"}' in shown
    assert 'workspace_queue_wait_seconds_count{role="worker",workspace="acme"} 2' in shown

    tenant.save_workspace("acme", limits={"credits_per_day": str(spent)})
    assert over_limit(tenant.http.post("/missions", json=spec)) == "credits_per_day"

    server.client.save_workspace("acme", limits={"credits_per_day": 1000})
    waiting = tenant.start({"goal": "Later", "tasks": [{"key": "a", "wait_for": "go"}]})
    tenant.save_workspace("acme", limits={"stored_bytes": 1})
    server.call(server.engine.missions.send(Request(Actor("ada", "acme", "admin")), SendSignal(waiting.id, "go", None)))
    assert "stored bytes" in eventually(lambda: tenant.mission(waiting.id).pause_detail)
