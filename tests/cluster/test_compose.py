"""compose.yaml as Compose reads it, and its roles' commands as plain processes. No container is started."""

import json
import os
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from missionlog.app.engine import HAND_BACK_S
from missionlog.app.settings import ROLES, Settings
from tests.support.commands import Serve
from tests.support.compose import SECRETS, compose_command, environment_without_secrets
from tests.support.manual import ROOT
from tests.support.servers import PATIENCE_S


@pytest.fixture(scope="module")
def compose():
    arguments = [*compose_command(), "--env-file", os.devnull, "config", "--format", "json"]
    plain = environment_without_secrets()
    return lambda env: subprocess.run(arguments, cwd=ROOT, env=plain | env, capture_output=True, text=True)


def services_of(compose, env):
    read = compose(SECRETS | env)
    assert read.returncode == 0, read.stderr
    return json.loads(read.stdout)["services"]


@pytest.mark.parametrize("unset", SECRETS)
def test_no_password_is_built_in(compose, unset):
    read = compose({name: value for name, value in SECRETS.items() if name != unset})
    assert read.returncode != 0
    assert f"set {unset}" in read.stderr


def test_every_service_has_a_health_check_and_a_volume_and_publishes_only_on_loopback(compose):
    services = services_of(compose, {})
    assert services.keys() == {*ROLES, "postgres", "kafka"}
    assert all(service["healthcheck"]["test"] and service["volumes"] for service in services.values())
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_docker_waits_for_the_drain_and_the_hand_back(compose):
    worker = services_of(compose, {})["worker"]
    needed_s = float(worker["environment"]["MISSIONLOG_DRAIN_S"]) + HAND_BACK_S
    assert int(worker["stop_grace_period"].removesuffix("s")) > needed_s


def test_every_setting_is_passed_on_and_keys_only_to_the_roles_that_call_a_model(compose):
    names = {field.validation_alias or f"MISSIONLOG_{name.upper()}" for name, field in Settings.model_fields.items()}
    services = services_of(compose, dict.fromkeys(names, "given"))
    passed = {
        role: {name for name, value in services[role]["environment"].items() if value == "given"} for role in ROLES
    }
    of_the_cluster = {f"MISSIONLOG_{name}" for name in ("HOME", "URL", "DATABASE_URL", "KAFKA", "VOLUME")}
    assert passed["worker"] == names - of_the_cluster - {"MISSIONLOG_TOKEN"}
    assert passed["api"] == {name for name in names - of_the_cluster if name.startswith("MISSIONLOG_")}


def test_the_image_is_given_every_package_folder():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    given = {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    assert given >= set(project["tool"]["setuptools"]["package-dir"].values())
    assert all((ROOT / name).exists() for name in given)


def test_the_roles_commands_run_a_mission_and_pass_their_health_checks(compose, make_cluster, postgres, model):
    cluster, services = make_cluster(), services_of(compose, model.env)
    # Only addresses and the password differ, and topics are kept apart from other tests'.
    here = {name: value for name, value in cluster.env.items() if name.startswith("MISSIONLOG_KAFKA")} | {
        "MISSIONLOG_DATABASE_URL": cluster.database_url.replace(f":{postgres.password}", ""),
        "PGPASSWORD": postgres.password,
    }

    def start(role):
        serve, *arguments = (word.replace("0.0.0.0", "127.0.0.1") for word in services[role]["command"])
        assert serve == "serve"
        given = {name: value for name, value in services[role]["environment"].items() if value is not None}
        process = cluster.enter_context(Serve(*arguments, env=given | here))
        cluster.processes[role].append(process)
        _, _, *check = services[role]["healthcheck"]["test"]
        check = [word.replace("http://127.0.0.1:8470", process.url) for word in check]
        subprocess.run([sys.executable, *check], check=True)

    with ThreadPoolExecutor() as threads:
        list(threads.map(start, ROLES))
    [api] = cluster.processes["api"]
    assert api.token == SECRETS["MISSIONLOG_TOKEN"]
    mission = api.client.start({"goal": "Report", "rubric": "It is done", "sandbox": False})
    assert api.client.wait(mission.id, timeout_s=PATIENCE_S).status == "satisfied"
    cluster.assert_topic_equals_log(api)
