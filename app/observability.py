"""Logs and traces for a process that serves. This is the whole process's state, so an engine does not set it."""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

import structlog
from cachetools import TTLCache
from pydantic import SecretStr

from missionlog.app.engine import Engine
from missionlog.app.settings import Settings
from missionlog.domain.shared.errors import Invalid

COLLECTOR_VARIABLES = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
REPEAT_AFTER_S = 10
# Below warnings, these log each request, with its address or its credentials.
TALKATIVE = ("kafka", "anthropic", "httpx2", "httpcore2", "urllib3", "apprise", "uvicorn", "filelock")


def configure(settings: Settings) -> None:
    """Call this once, before the engine is made."""
    _configure_logs(settings)
    if any(map(os.environ.get, COLLECTOR_VARIABLES)):
        try:
            from missionlog.app.traces import Traces
        except ModuleNotFoundError:
            raise Invalid("an OTLP endpoint is set; for traces, install missionlog with its `otel` extra") from None
        Engine.traces = Traces()


def _configure_logs(settings: Settings) -> None:
    as_text = settings.log_format == "text" or (settings.log_format is None and sys.stderr.isatty())
    secrets = sorted(_secrets(settings), key=len, reverse=True)

    def without_secrets(_: object, __: str, line: structlog.typing.EventDict) -> structlog.typing.EventDict:
        for secret in secrets:
            line.update({key: line[key].replace(secret, "[secret]") for key in ("event", "exception") if key in line})
        return line

    handler = logging.StreamHandler()
    handler.addFilter(_NoRepeats())
    handler.formatter = structlog.stdlib.ProcessorFormatter(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.stdlib.add_log_level,
            structlog.stdlib.add_logger_name,
            structlog.processors.TimeStamper("iso"),
            structlog.processors.format_exc_info,  # a plain traceback, with no local variables
            without_secrets,
            structlog.stdlib.ProcessorFormatter.remove_processors_meta,
            structlog.dev.ConsoleRenderer(colors=False) if as_text else structlog.processors.JSONRenderer(),
        ]
    )
    logging.basicConfig(level=settings.log_level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in TALKATIVE:
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.getLogger().level))


def _secrets(settings: Settings) -> Iterator[str]:
    yield settings.host_token()
    yield from (value.get_secret_value() for _, value in settings if isinstance(value, SecretStr))
    if settings.database_url and (password := urlsplit(settings.database_url.get_secret_value()).password):
        yield from (f":{password}@", f"password={unquote(password)}")  # alone, it may be a word such as "postgres"


class _NoRepeats(logging.Filter):
    """In an outage, each loop says the same thing several times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._said: TTLCache[object, bool] = TTLCache(1000, REPEAT_AFTER_S)
        self._lock = threading.Lock()

    def filter(self, record: logging.LogRecord) -> bool:
        is_kafkas = record.name.startswith("kafka.")  # its lines differ by ports and backoffs
        if not is_kafkas and record.levelno != logging.WARNING:
            return True
        said = (record.pathname, record.lineno) if is_kafkas else record.getMessage()
        with self._lock:
            if said in self._said:
                return False
            self._said[said] = True
        return True
