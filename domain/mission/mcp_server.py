"""An MCP server of an agent: a program to start, or an address to call."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, FailFast, Field, model_validator

from missionlog.domain.shared.fields import Argument, Items, Line, Seconds, Value, Variable

_NAMED = r"\$[A-Za-z_][A-Za-z0-9_]*"


def _holds_no_secret(url: str) -> str:
    """A profile is recorded, and its whole workspace reads it."""
    if re.fullmatch(_NAMED, url):
        return url
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or "$" in url:
        raise ValueError("give an address such as https://example.com/mcp, or $NAME for a variable that holds one")
    if "@" in parts.netloc or parts.query:
        raise ValueError(
            "a password or a query would be recorded; put the address in a secret or a variable, and give $NAME"
        )
    return url


def _names_a_variable(value: str) -> str:
    if not re.fullmatch(f"([A-Za-z]+ )?{_NAMED}", value):
        raise ValueError("a value would be recorded; put it in a secret or a variable, and give $NAME or Bearer $NAME")
    return value


def _is_absent(value: object) -> bool:
    return not value


HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$", max_length=200)]
HeaderValue = Annotated[Line, AfterValidator(_names_a_variable)]


class McpServer(Value):
    command: Argument | None = None
    args: Items[Argument] = ()
    env: Items[Variable] = ()
    url: Annotated[Line, AfterValidator(_holds_no_secret)] | None = Field(
        default=None, description="Of a server that speaks streamable HTTP, or $NAME", exclude_if=_is_absent
    )
    headers: Annotated[dict[HeaderName, HeaderValue], FailFast()] = Field(
        default_factory=dict, description="Each is $NAME, or such as Bearer $NAME", exclude_if=_is_absent
    )
    timeout_s: Seconds = 120
    confined: bool = Field(
        default=False,
        description="It reaches only public addresses, and $NAME is only the workspace's secret. A tenant's always is",
        exclude_if=_is_absent,
    )
    args_sha256: str | None = Field(
        default=None, description="Only in events, where it names the blob that holds `args`", exclude_if=_is_absent
    )

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either `command` or `url`")
        if (self.url and (self.args or self.env)) or (self.command and (self.headers or self.confined)):
            raise ValueError("`args` and `env` go with `command`, and `headers` and `confined` with `url`")
        return self

    @property
    def variables(self) -> list[str]:
        """The names of those whose values the server is given."""
        named = re.findall(_NAMED, " ".join([self.url or "", *self.headers.values()]))
        return [*self.env, *(name.removeprefix("$") for name in named)]
