"""Docker Compose, for reading compose.yaml. It needs no container runtime for that."""

import os
import shutil
import subprocess

from tests.support.parts import require

SECRETS = {"POSTGRES_PASSWORD": "p@ss/word#1", "MISSIONLOG_TOKEN": "a-token-for-this-test"}


def compose_command():
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and subprocess.run([*command, "version"], capture_output=True).returncode == 0:
            return command
    return require("Docker Compose was not found. Install `docker compose`, or `docker-compose` from conda-forge.")


def environment_without_secrets():
    return {name: value for name, value in os.environ.items() if name not in SECRETS}
