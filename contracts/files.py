"""The bodies of the routes that undo and commit a mission's changes."""

from typing import Annotated

from pydantic import Field, StrictBool

from missionlog.domain.shared.fields import Line, TaskKey, Value


class Undo(Value):
    task: Annotated[TaskKey | None, Field(description="Only this task's changes")] = None
    redo: Annotated[StrictBool, Field(description="Take back the last undo instead")] = False


class GitPerson(Value):
    name: Line
    email: Line


class Commit(Value):
    branch: Annotated[Line | None, Field(description="A new branch; by default, the one that is checked out")] = None
    author: Annotated[GitPerson | None, Field(description="By default, as git is set up on the server")] = None
    committer: Annotated[GitPerson | None, Field(description="By default, the author")] = None
