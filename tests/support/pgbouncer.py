"""A throwaway PgBouncer in front of a test's PostgreSQL."""

import os
import shutil
import socket
import subprocess

from tests.support.ports import free_port
from tests.support.postgres import USER, Postgres
from tests.support.servers import eventually
from tests.support.service import Service

PROGRAM = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def missing() -> str | None:
    return None if PROGRAM else "PgBouncer was not found. Install it (`apt install pgbouncer`)."


class PgBouncer(Service):
    def __init__(self, postgres: Postgres, **settings: object) -> None:
        self._postgres, self._settings, self.port = postgres, settings, free_port()
        self._process: subprocess.Popen[bytes] | None = None

    def in_front_of(self, url: str) -> str:
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def _prepare(self) -> None:
        (self._home / "users").write_text(f'"{USER}" "{self._postgres.password}"\n')
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": self._home / "users",
            **self._settings,
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={self._postgres.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self._home / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        if os.geteuid() == 0:
            shutil.chown(self._home, "nobody")

    def start(self) -> None:
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        with self._log.open("ab") as log:
            self._process = subprocess.Popen([PROGRAM, self._home / "pgbouncer.ini"], stderr=log, user=user)
        eventually(self._listens)

    def _listens(self) -> bool:
        assert self._process and self._process.poll() is None, self._log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self, immediate: bool = False) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
