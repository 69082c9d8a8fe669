"""The OpenAPI file, as a generator of clients reads it. test_fuzz.py holds the answers against it."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import httpx2
import pytest
from pydantic import ValidationError

from missionlog.api.app import create_app
from missionlog.app.settings import Settings
from tests.support.parts import require
from tests.support.verdicts import runners

TYPESCRIPT = Path(__file__).parent / "typescript"


def test_every_operation_has_a_short_id_a_typed_result_and_what_all_routes_share():
    document = create_app(None).openapi()
    operations = [(path, *each) for path, methods in document["paths"].items() for each in methods.items()]
    ids = [operation["operationId"] for _, _, operation in operations]
    assert len(set(ids)) == len(ids) and all(re.fullmatch("[a-z_]{3,32}", each) for each in ids)
    for path, method, operation in operations:
        results = [answer for status, answer in operation["responses"].items() if status < "300"]
        assert all(content["schema"] for answer in results for content in answer.get("content", {}).values()), path
        if path.startswith("/v1/"):
            names = {parameter["name"] for parameter in operation["parameters"]}
            assert "On-Behalf-Of" in names and ("Idempotency-Key" in names) == (method == "post"), path
            assert {"401", "403", "404", "409", "413", "422", "503"} <= operation["responses"].keys(), path
    for kind, name in re.findall(r"#/components/(\w+)/([^\"]+)", json.dumps(document)):
        assert name.isalnum() and name in document["components"][kind]
    assert {"goal", "task", "checks"} & set(document["components"]["schemas"]["Context"]["required"]) == {"goal"}


def test_a_generated_typescript_client_drives_a_mission(server, tmp_path):
    require(runners.missing("node", "npm"))

    def run(*command):
        finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stdout + finished.stderr
        return finished.stdout

    shutil.copytree(TYPESCRIPT, tmp_path, dirs_exist_ok=True)
    (tmp_path / "node_modules").symlink_to(runners.node_modules((TYPESCRIPT / "package.json").read_text()))
    (tmp_path / "openapi.json").write_bytes(server.client.http.get(f"{server.url}/openapi.json").content)
    run("node_modules/.bin/openapi-typescript", "openapi.json", "--output", "api.d.ts")
    run("node_modules/.bin/tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "mission.ts")
    script = (
        'import("./mission.js").then((m) => m.drive(...process.argv.slice(1))).then(JSON.stringify).then(console.log)'
    )
    assert json.loads(run("node", "--eval", script, server.url, server.token)) == {
        "status": "satisfied",
        "owner": "ada",
        "tokens": 30,
        "cities": 1,
        "isFound": True,
        "refusals": [409, 422, "goal: Field required"],
    }


def test_only_pages_of_the_listed_origins_may_read_answers(start_server):
    def ask(server, origin, method="OPTIONS"):
        wanted = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        headers = {"Origin": origin, **(wanted if method == "OPTIONS" else {})}
        return httpx2.request(method, f"{server.url}/v1/missions", headers=headers, trust_env=False, verify=False)

    allowed, origin = "Access-Control-Allow-Origin", "https://app.example.com"
    assert allowed not in ask(start_server(roles={"api"}), origin).headers
    server = start_server(roles={"api"}, cors_origins=f"http://localhost:3000, {origin}")
    preflight, refused = ask(server, origin), ask(server, origin, "GET")
    assert (preflight.status_code, preflight.headers["Access-Control-Allow-Headers"]) == (200, "authorization")
    assert (refused.status_code, refused.headers[allowed]) == (401, origin)
    assert "Access-Control-Allow-Credentials" not in preflight.headers
    assert allowed not in ask(server, "https://app.example.com.test", "GET").headers
    with pytest.raises(ValidationError, match="no path"):
        Settings(cors_origins=f"{origin}/")
