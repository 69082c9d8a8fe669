"""The `run` check."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from missionlog.domain.mission.checks.base import BaseCheck
from missionlog.domain.shared.fields import Argument, Items, Variable


def _one_or_many(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


_LEFT_OUT_IF_EMPTY = Field(exclude_if=lambda given: not given)
Paths = Annotated[
    Items[Argument], BeforeValidator(_one_or_many, json_schema_input_type=str | list[str]), _LEFT_OUT_IF_EMPTY
]
Variables = Annotated[
    Items[Variable], BeforeValidator(_one_or_many, json_schema_input_type=str | list[str]), _LEFT_OUT_IF_EMPTY
]


class RunCheck(BaseCheck):
    """The command exits 0 on the mission's files. After a model's work, the same tests must also be seen to pass."""

    key = "run"
    form = "{run: COMMAND}"

    run: Argument
    may_change: Annotated[Paths, Field(description="Globs of the tests and settings that are part of the work")] = ()
    report: Annotated[Paths, Field(description="Globs of the JUnit files that the command writes")] = ()
    read: Annotated[Paths, Field(description="Held-out tests: paths that this check sees, and no agent")] = ()
    env: Annotated[Variables, Field(description="The names of variables to pass on")] = ()

    @property
    def command(self) -> str:
        return self.run

    def describe(self) -> str:
        return f"run: {self.run}" + (f"; may change: {', '.join(self.may_change)}" if self.may_change else "")

    def without_allowances(self) -> "RunCheck":
        return self.model_copy(update={"may_change": ()})
