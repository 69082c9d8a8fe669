"""Every route, with who may call it, and a workspace in which each has something to act on."""

from functools import partial

from tests.support.ports import free_port
from tests.support.servers import EXTERNAL

HOST = {"host"}
ADMINS = HOST | {"admin"}
OPERATORS = ADMINS | {"operator"}
READERS = OPERATORS | {"auditor"}
WORKERS = ADMINS | {"worker"}
EVALUATORS = ADMINS | {"evaluator"}
EVERYONE = READERS | WORKERS | EVALUATORS

SECRET = "the tenant's secret"
MISSION = {"goal": SECRET, "rubric": "It is done", "tasks": [{"key": "a"}, {"key": "b"}], **EXTERNAL}
LEASE = {"lease": "guessed"}
HOOK = f"127.0.0.1:{free_port()}/hook"  # nothing is sent to it, as the test's server has no notifier
M = "/missions/{mission_id}"
# Who may call each route, and a body of the right shape.
ROUTES = {
    "POST /missions": (OPERATORS, {**MISSION, "goal": "Another"}),
    "POST /missions/cancel": (OPERATORS, {"metadata": {"customer": "nobody"}}),
    "GET /missions": (READERS, None),
    **{f"GET {M}{part}": (READERS, None) for part in ("", "/tasks", "/feed", "/transcript", "/artifacts", "/export")},
    **{f"GET {M}/events{part}": (READERS, None) for part in ("", "/{version}", "/{version}/causes")},
    f"GET {M}/tasks/{{key}}/transcript": (READERS, None),
    **{
        f"POST {M}/{verb}": (OPERATORS, {})
        for verb in ("pause", "resume", "launch", "fork", "rubric/accept", "rubric/reject", "signals/{name}")
    },
    f"POST {M}/budget": (OPERATORS, {"budget": "1M"}),
    f"POST {M}/steer": (OPERATORS, {"text": "Go"}),
    f"POST {M}/tasks": (OPERATORS, {"key": "c"}),
    f"PUT {M}/plan": (OPERATORS, {"tasks": [{"key": "c"}]}),
    f"POST {M}/tasks/{{key}}/redirect": (OPERATORS, {"directive": "Go"}),
    f"POST {M}/tasks/{{key}}/stop": (OPERATORS, {}),
    f"POST {M}/cancel": (OPERATORS, {}),
    **{f"GET {M}/{part}": (READERS, None) for part in ("changes", "diff", "patches", "artifacts/{sha256}")},
    f"GET {M}/entries": (READERS, None),
    f"GET {M}/entries/{{session}}/{{number}}/media/{{index}}": (READERS, None),
    f"GET {M}/checks/{{criterion}}/tests": (READERS, None),
    "POST /rubrics/preview": (OPERATORS, {"rubric": "It is done"}),
    **{f"GET {M}/{part}/{{path:file}}": (READERS, None) for part in ("files", "blame")},
    f"POST {M}/undo": (OPERATORS, {}),
    f"POST {M}/hosts": (OPERATORS, {"host": "packages.test"}),
    f"POST {M}/commit": (HOST, {}),
    f"POST {M}/continue": (OPERATORS, {"goal": "More"}),
    "POST /files": (OPERATORS, None),
    "DELETE /files/{file_id}": (OPERATORS, None),
    f"POST {M}/purge": (ADMINS, {}),
    f"POST {M}/erase": (ADMINS, {}),
    "POST /jobs/claim": (WORKERS, {"kinds": ["task"]}),
    "POST /jobs/{job_id}/heartbeat": (WORKERS, LEASE),
    "POST /jobs/{job_id}/approval": (WORKERS, {**LEASE, "tool": "mail"}),
    "POST /jobs/{job_id}/complete": (WORKERS, LEASE),
    "POST /jobs/{job_id}/fail": (WORKERS, {**LEASE, "error": "no"}),
    "POST /jobs/{job_id}/release": (WORKERS, LEASE),
    "GET /approvals": (READERS, None),
    "POST /approvals/{approval_id}/approve": (OPERATORS, {}),
    "POST /approvals/{approval_id}/deny": (OPERATORS, {}),
    "POST /conversations/{name}/messages": (OPERATORS, {"text": "/goal status"}),
    "GET /conversations": (READERS, None),
    "GET /conversations/{name}": (READERS, None),
    "GET /conversations/{name}/messages": (READERS, None),
    "GET /conversations/{name}/events/{version}": (READERS, None),
    "GET /workspaces/{name}/events/{version}": (READERS, None),
    **{f"GET /{name}": (READERS, None) for name in ("events", "events/stream", "notifications", "stats", "parked")},
    "POST /parked/{name}/retry": (OPERATORS, {}),
    "POST /schedules": (OPERATORS, {"cron": "@yearly", "mission": {**MISSION, "goal": "Another"}}),
    **{f"GET /schedules{part}": (READERS, None) for part in ("", "/{schedule_id}")},
    **{f"POST /schedules/{{schedule_id}}/{verb}": (OPERATORS, {}) for verb in ("pause", "resume")},
    "DELETE /schedules/{schedule_id}": (OPERATORS, None),
    "GET /me": (EVERYONE, None),
    "GET /keys": (EVERYONE, None),
    "POST /keys/rotate": (HOST, {}),
    "GET /checkpoint": (HOST, None),
    "GET /credits": (READERS, None),
    "POST /credits": (HOST, {"amount": "1"}),
    "GET /tokens": (ADMINS, None),
    "POST /tokens": (ADMINS, {"role": "auditor"}),
    "DELETE /tokens/{token_id}": (ADMINS, None),
    "GET /agents": (READERS, None),
    "GET /agents/{name}": (READERS, None),
    "POST /agents": (ADMINS, {"name": "new"}),
    "PUT /agents/{name}": (ADMINS, {}),
    "DELETE /agents/{name}": (ADMINS, None),
    "GET /webhooks": (ADMINS, None),
    "GET /webhooks/{name}": (ADMINS, None),
    "POST /webhooks": (ADMINS, {"url": f"http://{HOOK}"}),
    "GET /channels": (READERS, None),
    "GET /channels/{name}": (READERS, None),
    "POST /channels": (ADMINS, {"name": "new", "url": "tgram://"}),
    "PUT /channels/{name}": (ADMINS, {"url": "tgram://"}),
    **{f"GET /{kind}/{{name}}/failures": (ADMINS, None) for kind in ("webhooks", "channels")},
    **{f"POST /{kind}/{{name}}/retry": (ADMINS, {}) for kind in ("webhooks", "channels")},
    **{f"DELETE /{kind}/{{name}}": (ADMINS, None) for kind in ("webhooks", "channels")},
    "GET /secrets": (READERS, None),
    "PUT /secrets/{name}": (ADMINS, {"value": "new"}),
    "DELETE /secrets/{name}": (ADMINS, None),
    "POST /secrets/rotate": (HOST, {}),
    "GET /workspaces": (HOST, None),
    "GET /workspaces/{name}": (READERS, None),
    "PUT /workspaces/{name}": (ADMINS, {}),
    "DELETE /workspaces/{name}": (HOST, None),
}


class Tenant:
    """A workspace with one of everything. What has a name is called `tenant`, as the workspace is."""

    def __init__(self, server):
        self.admin = admin = server.client_with("admin", "tenant")
        self.mission = admin.start(MISSION)
        first, self.job = admin.claim("task", limit=2)
        admin.save_agent({"name": "tenant", "instructions": SECRET})
        admin.save_secret("tenant", SECRET)
        admin.say("tenant", f"/goal {SECRET}")
        as_host = partial(server.client.send, query={"workspace": "tenant"})
        as_host("PUT", "/channels/tenant", {"url": f"json://{HOOK}"})
        self.webhook = as_host("POST", "/webhooks", {"url": f"http://{HOOK}", "allow_private": True}).json()["id"]
        self.ids = {
            "mission_id": self.mission.id,
            "job_id": self.job.id,
            "approval_id": admin.ask_approval(first, "mail", SECRET),
            "token_id": admin.make_token("auditor", SECRET).id,
            "file_id": admin.upload(SECRET.encode()).id,
            "schedule_id": admin.add_schedule("@yearly", MISSION).id,
            "key": "b",
            "version": 1,
            "session": "task-1",
            "number": 1,
            "index": 0,
            "criterion": "c1",
            "path": "secret.txt",
            "sha256": "0" * 64,
        }

    def request(self, client, route, query=None, **fields):
        """The status and the start of the answer, which for a stream is all that there is to wait for."""
        method, template = route.split()
        url = template.replace(":file", "").format(**self.ids, name=self.webhook if "webhooks" in route else "tenant")
        body = (ROUTES[route][1] or {}) | fields if fields else ROUTES[route][1]
        with client.http.stream(method, url, params=query, json=body) as response:
            return response.status_code, b"" if "stream" in route and response.is_success else response.read()
