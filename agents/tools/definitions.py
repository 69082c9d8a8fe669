"""The worker's own tools, as the model sees them. Each docstring is the tool's description."""

import inspect
import re
from functools import cache
from typing import ClassVar, Self

from pydantic import Field, ValidationError, model_validator

from missionlog.agents.providers.provider import Block
from missionlog.domain.shared.explaining import explain
from missionlog.domain.shared.fields import Line, Metric, Name, Prose, Seconds, Value


class ToolError(Exception):
    """A call did not work. The model is told why, and goes on."""


def explained(error: ValidationError) -> ToolError:
    return ToolError(f"The call was not run, as its input is not valid: {explain(error.errors())}")


class Tool(Value):
    has_effects: ClassVar[bool] = False

    @classmethod
    @cache
    def tool_name(cls) -> str:
        return re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__.removesuffix("Tool")).lower()

    @classmethod
    @cache
    def definition(cls) -> Block:
        schema = cls.model_json_schema()
        del schema["title"], schema["description"]
        for field in schema["properties"].values():
            del field["title"]
        return {"name": cls.tool_name(), "description": inspect.getdoc(cls), "input_schema": schema}


class ReadFile(Tool):
    """Read a text file, an image or a PDF in the working directory. The line numbers shown are not part of the file."""

    path: str
    offset: int = Field(default=1, description="The first line or PDF page to read, from 1")
    limit: int | None = Field(default=None, description="How many lines or pages")


class WriteFile(Tool):
    """Create a file, with any directories that it needs, or replace all of its content."""

    has_effects = True
    path: str
    content: str


class EditFile(Tool):
    """Replace a passage of a file. `old` must match exactly, and only once unless `replace_all` is set."""

    has_effects = True
    path: str
    old: str
    new: str
    replace_all: bool = False


class ListFiles(Tool):
    """List a directory or, given a glob, the files under it that match at any depth."""

    path: str = "."
    glob: str | None = None


class SearchFiles(Tool):
    """Find the lines that match a Python regular expression, in the files under a path."""

    pattern: str
    path: str = "."
    glob: str | None = None


class Shell(Tool):
    """Run a command with /bin/sh in the working directory, and get its output and exit code. Each call is a new shell
    with no terminal or input. What it starts in the background, such as a server, runs on until you finish or wait
    (also for an approval); send its output to a file if you want to read it. A timeout ends only that call's processes.
    A sandbox may shut out the network and the files outside the working directory."""

    has_effects = True
    command: Prose
    timeout_s: Seconds = 600


class SaveArtifact(Tool):
    """Attach a deliverable or a piece of proof to your result: give either its `content`, or the `path` of a file
    of any kind to copy as it is now. Saving the same name again replaces it."""

    name: Line
    type: Line = Field(default="text", description="Such as report, code, data or log")
    content: str | None = None
    path: str | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.content is None) == (self.path is None):
            raise ValueError("give either content or path")
        return self


class ReportProgress(Tool):
    """Tell the people who are watching how far the task has come. Use it when the figure has changed."""

    percent: float = Field(ge=0, le=100)
    note: str = ""


class WaitTool(Tool):
    """Sleep until some seconds have passed, a named signal has been sent to the mission, or both. It costs nothing
    and does not count against your time, so use it rather than polling or sleeping in the shell. It ends what
    you have left running in the background, and empties a sandbox's /tmp."""

    reason: Line
    seconds: Seconds | None = None
    signal: Name | None = None

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        if self.seconds is None and self.signal is None:
            raise ValueError("give seconds or signal")
        return self


class Finish(Tool):
    """End the task and hand in its result, together with the artifacts that you have saved."""

    summary: Prose = Field(description="What you did and how you know that it worked; for a question, the answer")
    metrics: dict[Line, Metric] = Field(default_factory=dict, description="Values that you measured, by name")
    citations: tuple[str, ...] = Field(default=(), description="The sources that you used: paths or addresses")


class GiveUp(Tool):
    """End the task as failed, because it cannot be done. It is not tried again, and tasks that depend on it are
    skipped."""

    reason: Prose = Field(description="What stands in the way, what you tried, and what would make it possible")


TOOLS: dict[str, type[Tool]] = {
    tool.tool_name(): tool
    for tool in (
        *(ReadFile, WriteFile, EditFile, ListFiles, SearchFiles, Shell),
        *(SaveArtifact, ReportProgress, WaitTool, Finish, GiveUp),
    )
}
