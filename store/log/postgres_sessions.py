"""Connecting to PostgreSQL, with a session that is set up as the log needs it."""

import select
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from missionlog.store.errors import Unavailable

# A peer that has vanished must be noticed in seconds, not in the kernel's quarter of an hour.
CONNECTION_DEFAULTS: dict[str, str | int | None] = {
    "application_name": "missionlog",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 20_000,
}

# What the append relies on, whatever the database's defaults are. The timeout is so that a frozen process does not keep
# the others from the rows that it has locked. Compiling a query takes 30 ms, and reading a few streams well under one.
SET_UP_SESSION = """
SELECT set_config('default_transaction_isolation', 'read committed', false),
    CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END,
    set_config('idle_in_transaction_session_timeout', '15s', false),
    set_config('jit', 'off', false)
"""

PROBE_ROUNDS = 5


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except psycopg.OperationalError as error:
        raise Unavailable(f"cannot reach PostgreSQL: {str(error).splitlines()[0]}") from error


def connect(conninfo: str, **options: Any) -> psycopg.Connection[Any]:
    with _reaching():
        connection = psycopg.connect(conninfo, autocommit=True, **options)
        connection.execute(SET_UP_SESSION)
    return connection


def must_keep_sessions(conninfo: str) -> None:
    """Refuse a pooler that hands sessions around. It would keep a lock for ever, and lose a LISTEN, with no error.

    Such a pooler either lends two clients the same server process, or one client several. The probe sets nothing, as
    the session may be lent to another program next.
    """
    with _reaching(), psycopg.connect(conninfo, autocommit=True) as one:
        own = _server_process(one)
        if own == one.info.backend_pid:  # a pooler makes up the id that it gives its client
            return
        with psycopg.connect(conninfo, autocommit=True) as other:
            for _ in range(PROBE_ROUNDS):
                if _server_process(one) != own or _server_process(other) == own:
                    raise Unavailable(
                        "the database URL leads to a pooler in transaction or statement mode, such as PgBouncer, and "
                        "missionlog needs sessions of its own; set `pool_mode = session` for this database, or connect "
                        "to PostgreSQL directly"
                    )


def _server_process(connection: psycopg.Connection[Any]) -> int:
    return int(connection.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0])


def is_dead(connection: psycopg.Connection[Any]) -> bool:
    """An idle connection has nothing to read but a goodbye. An append sent into one would be left in doubt."""
    if not connection.closed:
        poll = select.poll()
        poll.register(connection, select.POLLIN)
        if poll.poll(0):
            connection.close()
    return connection.closed
