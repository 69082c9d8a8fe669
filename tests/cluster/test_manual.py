"""The examples and tables of docs/cluster.md. Only addresses are replaced."""

import json
import re
import shlex
import subprocess
import sys
from decimal import Decimal

import psycopg
import pytest

from missionlog.store.errors import Undecodable
from missionlog.store.log.database import Database
from tests.audit.histories import execute
from tests.support.cluster import duplicates_in, metrics
from tests.support.commands import environment
from tests.support.compose import compose_command, environment_without_secrets
from tests.support.manual import BLOCK, ROOT
from tests.support.servers import PATIENCE_S, eventually

PAGE = (ROOT / "docs/cluster.md").read_text()
SERVE, COMPOSE, SUBSCRIBE, REPUBLISH, UPGRADE = (text for _, text in BLOCK.findall(PAGE))  # a new one needs a test


def start_as_shown(cluster):
    (export, *settings), *commands = (shlex.split(line, comments=True) for line in SERVE.splitlines())
    assert export == "export"
    names = [setting.partition("=")[0] for setting in settings] + ["MISSIONLOG_KAFKA_PREFIX"]
    cluster.env = {name: value for name, value in cluster.env.items() if name in names or "ANTHROPIC" in name}
    assert all(re.fullmatch(r"missionlog serve --role \S+ --port \d+", " ".join(words)) for words in commands)
    return cluster.start(*(words[3] for words in commands))


def test_the_cluster_runs_a_mission_shows_each_metric_and_publishes_again_to_a_subscriber(make_cluster, kafka):
    cluster = make_cluster()
    prefix = cluster.settings["kafka_prefix"]
    api, relay, _, worker = start_as_shown(cluster)
    api.client.grant_credits("100")
    mission = api.client.start({"goal": "Report", "rubric": "It is done", "sandbox": False})
    assert api.client.wait(mission.id, timeout_s=PATIENCE_S).status == "satisfied"

    rows = re.findall(r"^\| (`.*?) \|", PAGE.partition("## Metrics")[2], re.MULTILINE)
    assert set(re.findall(r"`(\w+)", " ".join(rows))) == {name.partition(":")[0] for name in metrics(worker)}

    cluster.assert_topic_equals_log(api)
    relay.stop()
    with psycopg.connect(cluster.database_url) as connection:
        assert connection.execute(REPUBLISH.replace("relay-missionlog", f"relay-{prefix}")).rowcount == 1
    cluster.start("relay")
    assert duplicates_in(cluster.heard(api, "account")) >= len(cluster.log("account")["default"])

    _, *arguments = shlex.split(SUBSCRIBE.replace("kafka.internal:9092", kafka.bootstrap))
    command = [sys.executable, *arguments, "--topic", f"{prefix}.accounts"]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, check=True, timeout=PATIENCE_S).stdout
    assert Decimal(json.loads(printed)["available"]) == api.client.credits().balance < 100


def test_compose_accepts_the_file_of_secrets_and_the_options(tmp_path):
    """`config` takes the place of `up`, as no container is started here."""
    compose, (before, options) = shlex.join(compose_command()), COMPOSE.split("docker compose up")
    (tmp_path / "compose.yaml").write_text((ROOT / "compose.yaml").read_text())
    script = f"{before}{compose} config --format json\n{compose} up {options.strip()} --help >&2"
    env = environment_without_secrets()
    ran = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    services = json.loads(ran.stdout)["services"]
    password, token = (
        services["postgres"]["environment"]["POSTGRES_PASSWORD"],
        services["api"]["environment"]["MISSIONLOG_TOKEN"],
    )
    assert len(password) == len(token) == 48 and password != token
    assert services["worker"]["environment"]["ANTHROPIC_API_KEY"] == "..."
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0


def test_an_upgrade_waits_for_the_old_processes_and_then_goes_as_shown(start_server, postgres, tmp_path):
    """This version stands in for the old one, under an older format's number. bench/upgrade.py runs a real one."""
    server = start_server(database_url=(url := postgres.new_database()))
    mission = server.client.start({"goal": "Wait", "tasks": [{"key": "a", "run": "true", "wait_for": "go"}]})
    (tmp_path / "before.jsonl").write_bytes(b"".join(server.client.checkpoint()))
    execute(server, "UPDATE missionlog_cursors SET position = 1 WHERE name = 'format'")
    eventually(server.engine.database.recorder.has_running_server)
    with pytest.raises(Undecodable, match="an older missionlog still runs"):
        Database(url)

    server.stop()
    env = environment({"MISSIONLOG_DATABASE_URL": url})
    ran = subprocess.run(["sh", "-ec", UPGRADE], cwd=tmp_path, env=env, capture_output=True, text=True)
    server.start()
    assert "All that the checkpoint names is still there" in ran.stdout, ran.stderr
    server.client.signal(mission.id, "go")
    assert server.wait(mission).status == "completed"
