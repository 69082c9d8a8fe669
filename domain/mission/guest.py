"""A guest: somebody else's coding agent, which is spoken to over the Agent Client Protocol."""

from typing import Annotated, Any

from pydantic import BeforeValidator, FailFast, Field, model_validator

from missionlog.domain.mission.hosts import HostName
from missionlog.domain.mission.known_guests import KNOWN_GUESTS
from missionlog.domain.shared.fields import Argument, Items, JsonObject, Line, Name, Seconds, Value, Variable

Variables = Annotated[dict[Variable, Argument | JsonObject], FailFast()]  # an object is given as JSON


class SignIn(Value):
    """What is opened to a guest that pays its own way, with a subscription or another provider."""

    files: Annotated[Items[Argument], Field(description="Its credentials, which it may renew")] = ()
    hosts: Items[HostName] = ()
    reports_cost: Annotated[bool, Field(description="Without that, a budget in money is refused")] = True


class Guest(Value):
    # It is written out when it is read, so that no later change to a built-in guest alters what was recorded.
    like: Annotated[Name | None, Field(description="A built-in guest to start from", exclude=True)] = None
    command: Annotated[Items[Argument], Field(min_length=1)]
    env: Annotated[Items[Variable], Field(description="Names of the engine's variables that it is given")] = ()
    variables: Variables = Field(default_factory=dict, description="Values that it is given. They are recorded")
    gateway_variables: Variables = Field(default_factory=dict, description="Likewise, unless it signs in by itself")
    read: Annotated[Items[Argument], Field(description="Paths that it needs beside its program")] = ()
    mode: Annotated[Line | None, Field(description="The session mode to set")] = None
    asks: Annotated[bool, Field(description="Whether it asks before it runs a command or edits a file")] = True
    session: JsonObject = Field(default_factory=dict, description="The `_meta` of a new or loaded session")
    sign_in: SignIn | None = None
    timeout_s: Annotated[Seconds, Field(description="How long it may be silent")] = 900
    install: Annotated[Line | None, Field(description="How to get it, for the message when it is missing")] = None

    @model_validator(mode="before")
    @classmethod
    def _written_out(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("like") is None:
            return given
        if not isinstance(given["like"], str) or given["like"] not in KNOWN_GUESTS:
            raise ValueError(f"no such guest is built in; there are: {', '.join(KNOWN_GUESTS)}")
        known = KNOWN_GUESTS[given["like"]]
        merged = {
            name: known.get(name, {}) | given[name]
            for name in ("variables", "gateway_variables")
            if isinstance(given.get(name), dict)
        }
        return known | given | merged | {"like": None}

    @property
    def program(self) -> str:
        return self.command[0]


def _name_means_built_in(given: Any) -> Any:
    return {"like": given} if isinstance(given, str) else given


NamedGuest = Annotated[
    Guest | None,
    BeforeValidator(_name_means_built_in, json_schema_input_type=Guest | Name | None),
    Field(description="A guest, or the name of a built-in one", exclude_if=lambda guest: guest is None),
]
