"""The bodies and answers of the routes for forks, continuations and signing keys."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, StrictInt

from missionlog.contracts.models import Answer
from missionlog.domain.mission.rubric import Rubric
from missionlog.domain.mission.spec import Defaults, Sandbox, Tasks
from missionlog.domain.shared.fields import JsonObject, Line, Name, Prose


class _ChangedSettings(Defaults):
    rubric: Rubric = ()
    agent: Name = "default"
    planner: Literal["model", "external", "repeat"] = "model"
    title: Line | None = None
    metadata: JsonObject = Field(default_factory=dict)
    sandbox: Sandbox | bool | None = None


class Fork(_ChangedSettings):
    """Only the settings that are given change. The defaults shown here do not apply."""

    at: Annotated[StrictInt | str | None, Field(description="A version or a time; by default, now")] = None


class Continuation(_ChangedSettings):
    """Only the settings that are given change, and `rubric` adds to the checks. The defaults shown do not apply."""

    goal: Prose
    tasks: Tasks = ()


class PublicKey(Answer):
    algorithm: Literal["Ed25519"] = "Ed25519"
    public_key: Annotated[str, Field(description="32 bytes, in hex")]
    added_at: AwareDatetime
    retired_at: AwareDatetime | None
