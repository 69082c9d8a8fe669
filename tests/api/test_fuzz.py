"""Requests made up from the OpenAPI document never meet a fault, and get the answers that it describes."""

import shutil
from pathlib import Path

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.specs.openapi import checks

from tests.support.servers import EXTERNAL

AS_DOCUMENTED = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
SAVED_STORES = sorted((Path(__file__).parents[1] / "formats").glob("[0-9]/store.db"))
ENDLESS = ("/v1/events/stream",)


def with_shared_headers_once(document):
    """One piece of code reads them for all routes, and a made-up one stops most requests before their route."""
    for methods in document["paths"].values():
        for operation in methods.values():
            if operation["operationId"] != "pause":
                operation["parameters"] = [each for each in operation["parameters"] if each["in"] != "header"]
    return document


@pytest.mark.parametrize("mode", list(GenerationMode))
def test_every_answer_is_as_documented_and_no_5xx(start_server, postgres, mode):
    """On PostgreSQL, which is the stricter about text and numbers.

    The server has no role but `api`, and the token is a tenant's, so nothing made up is ever run or called.
    """
    server = start_server(database_url=postgres.new_database(), roles={"api"})
    token = server.client.make_token("admin", workspace="tenant").token
    client = server.connect(token)
    schema = schemathesis.openapi.from_dict(
        with_shared_headers_once(client.http.get(f"{server.url}/openapi.json").json())
    )
    operations = [found.ok() for found in schema.get_all_operations() if found.ok().path not in ENDLESS]
    assert len(operations) > 60

    for operation in operations:
        client.save_agent({"name": "default"})  # a probe may have given it presets that hold missions back
        mission = client.start({"goal": "x", "rubric": "y", "tasks": [{"key": "a"}], **EXTERNAL})
        [job] = client.claim("task", mission_id=mission.id)
        real = {"mission_id": mission.id, "job_id": job.id, "key": "a"}

        @settings(max_examples=5)
        @given(operation.as_strategy(mode) | operation.as_strategy(), st.booleans())
        def probe(case, aim_at_real_things):
            if isinstance(case.body, dict) and "wait_s" in case.body:
                case.body["wait_s"] = 0
            if aim_at_real_things and case.path_parameters:
                case.path_parameters.update({name: real[name] for name in real.keys() & case.path_parameters.keys()})  # noqa: B023
                if isinstance(case.body, dict) and "lease" in case.body:
                    case.body["lease"] = job.lease  # noqa: B023
            response = case.call(base_url=server.url, headers={"Authorization": f"Bearer {token}"})
            assert response.status_code < 500, (case.method, case.formatted_path, case.query, case.body)
            case.validate_response(response, checks=AS_DOCUMENTED)

        probe()


def test_the_answers_about_saved_missions_are_as_documented(start_server, home):
    """Made-up requests get no mission as far as a verdict or an artifact, which the saved ones have."""
    shutil.copy(SAVED_STORES[-1], home / "missionlog.db")
    server = start_server(roles={"api"})
    schema = schemathesis.openapi.from_dict(server.client.http.get(f"{server.url}/openapi.json").json())
    missions, statuses = [row.id for row in server.client.missions()], []
    for operation in (found.ok() for found in schema.get_all_operations()):
        names = {parameter.name for parameter in operation.path_parameters}
        if operation.method == "get" and names <= {"mission_id"} and operation.path not in ENDLESS:
            for parameters in [{"mission_id": each} for each in missions] if names else [{}]:
                case = operation.Case(path_parameters=parameters)
                response = case.call(base_url=server.url, headers={"Authorization": f"Bearer {server.token}"})
                case.validate_response(response, checks=AS_DOCUMENTED)
                statuses.append(response.status_code)
    assert statuses.count(200) > 40
