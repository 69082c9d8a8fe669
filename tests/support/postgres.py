"""A throwaway PostgreSQL server, as durable as a real one."""

import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psycopg

from tests.support.ports import free_port
from tests.support.service import Service, run

USER = "postgres"


def missing() -> str | None:
    """What is absent and how to get it, or None when a server can start."""
    if _find_binaries():
        return None
    return (
        "PostgreSQL's initdb and pg_ctl were not found. Install the server "
        "(`apt install postgresql` or `brew install postgresql`), or put its bin directory on PATH."
    )


def _find_binaries() -> Path | None:
    # Both come from one directory, since a cluster runs only on the major version that made it.
    for directory in _candidate_directories():
        if all(os.access(directory / program, os.X_OK) for program in ("initdb", "pg_ctl")):
            return directory
    return None


def _candidate_directories() -> Iterator[Path]:
    yield from (Path(entry).absolute() for entry in os.get_exec_path())
    if pg_config := shutil.which("pg_config"):
        answer = subprocess.run([pg_config, "--bindir"], capture_output=True, text=True)
        if answer.returncode == 0:
            yield Path(answer.stdout.strip())
    debian_versions = Path("/usr/lib/postgresql").glob("[0-9]*/bin")
    yield from sorted(debian_versions, key=lambda path: float(path.parent.name), reverse=True)


def copy_database(url: str, server: "Postgres") -> str:
    """Dumps and restores it as docs/auditing.md says, and gives the copy's URL."""
    binaries, copy = _find_binaries(), server.new_database()
    assert binaries
    tools = (binaries / "initdb").resolve().parent
    with tempfile.NamedTemporaryFile() as dump:
        run([tools / "pg_dump", "-Fc", "-f", dump.name, url])
        run([tools / "pg_restore", "--no-owner", "--single-transaction", "-d", copy, dump.name])
    return copy


class Postgres(Service):
    def __init__(self) -> None:
        binaries = _find_binaries()
        if binaries is None:
            raise RuntimeError(missing())
        self._binaries = binaries
        # PostgreSQL refuses to run as root.
        self._account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self.port = free_port()
        self.password = secrets.token_hex(16)

    def new_database(self) -> str:
        """Creates an empty database and returns its URL."""
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def start(self) -> None:
        self._run("pg_ctl", "start", "--wait", f"--pgdata={self._data}", f"--log={self._log}")

    def stop(self, immediate: bool = False) -> None:
        if (self._data / "postmaster.pid").exists():
            mode = "immediate" if immediate else "fast"
            self._run("pg_ctl", "stop", "--wait", f"--pgdata={self._data}", f"--mode={mode}")

    def _url(self, database: str) -> str:
        return f"postgresql://{USER}:{self.password}@127.0.0.1:{self.port}/{database}"

    def _prepare(self) -> None:
        password_file = self._home / "password"
        password_file.write_text(self.password)
        if self._account:
            for path in (self._home, password_file):
                os.chown(path, self._account.pw_uid, self._account.pw_gid)
        self._run(
            "initdb",
            f"--pgdata={self._data}",
            f"--username={USER}",
            f"--pwfile={password_file}",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",  # Skips only initdb's own last flush. The server still syncs each commit.
        )
        with (self._data / "postgresql.conf").open("a") as settings:
            settings.write(
                "listen_addresses = '127.0.0.1'\n"
                f"port = {self.port}\n"
                "unix_socket_directories = ''\n"
                "max_connections = 300\n"
            )

    def _run(self, program: str, *arguments: str) -> None:
        account = self._account
        run(
            [self._binaries / program, *arguments],
            self._log,
            cwd=self._home,
            # On macOS the server will not start without a valid locale.
            env={**os.environ, "LC_ALL": "C"},
            user=account.pw_uid if account else None,
            group=account.pw_gid if account else None,
            extra_groups=[] if account else None,
        )
