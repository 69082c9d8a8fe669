"""Where an evaluator says that a grade's evidence is, and whether that exists."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from missionlog.agents.roles.chat import Chat
from missionlog.agents.roles.eyes import Eyes
from missionlog.domain.mission.checks.test_results import RunResults
from missionlog.domain.mission.outcomes import Pointer

MAX_POINTERS = 10  # of one grade
MAX_NAME_CHARS = 2_000


class GivenPointer(BaseModel):
    kind: Literal["file", "test", "command"]
    name: str = Field(description="The file's path, the test's name as a check reports it, or a command that you ran")
    first_line: int = Field(default=0, description="In a file; otherwise 0")
    last_line: int = 0


class PointerCheck:
    def __init__(self, chat: Chat, eyes: Eyes) -> None:
        self._job, self._eyes = chat.job, eyes
        self._commands = {entry.data["ran"].strip() for entry in chat.context if "ran" in entry.data}
        self._tests: set[str] | None = None

    async def of(self, pointers: Sequence[GivenPointer]) -> tuple[Pointer, ...]:
        return tuple([await self._looked_up(given) for given in pointers[:MAX_POINTERS] if given.name.strip()])

    async def _looked_up(self, given: GivenPointer) -> Pointer:
        name, lines = given.name.strip(), None
        if given.kind == "command":
            exists = name in self._commands
        elif given.kind == "test":
            exists = name in await self._tests_that_ran()
        else:
            lines = (given.first_line, given.last_line or given.first_line) if given.first_line else None
            count = await self._eyes.count_lines(name)
            exists = count is not None and (lines is None or 1 <= lines[0] <= lines[1] <= count)
        return Pointer(kind=given.kind, name=name[:MAX_NAME_CHARS], lines=lines, confirmed=exists)

    async def _tests_that_ran(self) -> set[str]:
        """In the checks that this verdict rests on. Each is known by its whole name, and by its last part."""
        if self._tests is None:
            self._tests, basis = set(), self._job.claimed.judging.basis
            for result in basis.checks if basis else ():
                stored = result.tests and result.tests.results_sha256
                if stored and (blob := await self._job.blob(stored)):
                    ran = [
                        test
                        for test, status in RunResults.model_validate_json(blob).statuses().items()
                        if status != "skipped"
                    ]
                    self._tests |= {name for test in ran for name in (str(test), test.test)}
        return self._tests
