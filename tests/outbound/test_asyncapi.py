import json
import re
import shutil
import subprocess
from pathlib import Path

import httpx2
import pytest
from filelock import FileLock
from jsonschema import Draft7Validator
from platformdirs import user_cache_path

from bench.standins import EXECUTORS, SPEC
from missionlog.api.routes.asyncapi import document
from missionlog.domain.shared.event import EVENT_TYPES
from missionlog.store.log.cloudevent import PUBLIC_EVENTS, to_message
from tests.support.parts import require

PARSER_VERSION = "3.6.6"
PARSE = """
const {Parser} = require("@asyncapi/parser");
new Parser().parse(require("fs").readFileSync(0, "utf8")).then(({document, diagnostics}) => console.log(JSON.stringify({
    errors: diagnostics.filter(each => each.severity === 0).map(each => `${each.path.join(".")}: ${each.message}`),
    messages: document ? document.components().messages().all().map(each => each.id()) : null,
})));
"""


@pytest.fixture
def parser_directory():
    require(None if shutil.which("npm") else "the AsyncAPI parser needs Node.js and npm")
    directory = user_cache_path("missionlog") / f"asyncapi-parser-{PARSER_VERSION}"
    directory.mkdir(parents=True, exist_ok=True)
    with FileLock(directory / "lock"):
        if not (directory / "installed").exists():
            install = ["npm", "install", "--prefix", directory, "--ignore-scripts", "--no-audit", "--no-fund"]
            done = subprocess.run([*install, f"@asyncapi/parser@{PARSER_VERSION}"], capture_output=True, text=True)
            require(done.returncode and f"npm could not install the AsyncAPI parser: {done.stderr[-500:]}")
            (directory / "installed").touch()
    return directory


def test_the_asyncapi_parser_accepts_the_document(server, parser_directory):
    served = httpx2.get(f"{server.url}/asyncapi.json", trust_env=False).content
    parsed = subprocess.run(["node", "-e", PARSE], cwd=parser_directory, input=served, capture_output=True, check=True)
    assert json.loads(parsed.stdout) == {"errors": [], "messages": list(PUBLIC_EVENTS)}


def test_real_events_match_their_schemas(start_server):
    server = start_server(executors=EXECUTORS)
    server.client.grant_credits(1000)
    server.client.revoke_token(server.client.make_token("auditor").id)
    server.client.save_agent({"name": "other"})
    server.client.cancel(server.client.say("here", "/mission Tidy up\nRubric:\n- It is tidy").mission_id)
    server.run(**SPEC, metadata={"large": "x" * 300_000})
    log = server.call(server.engine.database.read(0, 10_000)).events
    events = [json.loads(to_message(stored)) for stored in log if stored.topic in PUBLIC_EVENTS]
    assert len({event["type"] for event in events}) >= 15 and any("dataref" in event for event in events)

    def validator(event):
        payload = f"#/components/messages/{event['type'].removeprefix('missionlog.')}/payload"
        return Draft7Validator({"$ref": payload, "components": document()["components"]})

    for event in events:
        validator(event).validate(event)
    assert not validator(events[0]).is_valid(events[0] | {"data": {}})


def test_the_docs_list_every_event_with_its_fields():
    page = (Path(__file__).parents[2] / "docs/events.md").read_text()
    listed = dict(re.findall(r"^\| `([A-Z]\w+)` \| (.*?) ?\|", page, re.MULTILINE))
    assert listed == {name: ", ".join(f"`{each}`" for each in EVENT_TYPES[name].model_fields) for name in PUBLIC_EVENTS}
