"""The tools with which the planner and the evaluator look at a mission's files. They can change none."""

from contextlib import AsyncExitStack
from typing import Self

from pydantic import ValidationError

from missionlog.agents.environment.base import Environment
from missionlog.agents.environment.host import Host
from missionlog.agents.environment.output import Mask
from missionlog.agents.environment.variables import variables_named
from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.job import Job
from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.providers.provider import Block
from missionlog.agents.tools import definitions as t
from missionlog.agents.tools.confined import FileError
from missionlog.agents.tools.files import Files
from missionlog.agents.tools.using import use_files, use_shell

_READING = (t.ReadFile, t.ListFiles, t.SearchFiles)


class Eyes:
    """The files, and a copy for commands, are opened on their first use, as many a question is answered without."""

    def __init__(self, job: Job, host: Host, config: ModelConfig, *, may_run: bool = False) -> None:
        self._job, self._host, self._config = job, host, config
        self._opened = AsyncExitStack()
        self._files: Files | None = None
        self._copy: Environment | None = None
        mission, profile = job.mission, job.mission.profile
        has_files = (mission.directory or mission.spec.workdir) and not mission.spec.research
        # A model runs commands only in a mission where one may do so anyway.
        wanted = (*_READING, t.Shell) if may_run and mission.planning.has_model_task else _READING
        self._tools = {
            name: tool
            for tool in (wanted if has_files else ())
            if profile.has_tool(name := tool.tool_name()) and not profile.needs_approval(name)
        }
        self.mask = Mask(variables_named({name for task in mission.graph for name in task.spec.env}))

    async def __aenter__(self) -> Self:
        if "shell" in self._tools and await self._host.needs_approval(self._job):
            del self._tools["shell"]
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._opened.aclose()

    def tools(self) -> list[Block]:
        return [tool.definition() for tool in self._tools.values()]

    async def use(self, call: Block) -> tuple[str, Block]:
        """What the model is told, and what else the result's entry holds."""
        if call["name"] not in self._tools:
            raise t.ToolError("There is no such tool.")
        try:
            tool = self._tools[call["name"]].model_validate(call["input"])
            if isinstance(tool, t.Shell):
                return await self._run(tool)
            found, more = await for_jobs.run(self._job.mission.id, use_files, await self._reader(), tool, self._config)
            return self.mask.text(found), more
        except ValidationError as error:
            raise t.explained(error) from None
        except (FileError, FilesError) as error:
            raise t.ToolError(str(error)) from None

    async def count_lines(self, path: str) -> int | None:
        """None if there is no such file to read."""
        if t.ReadFile.tool_name() not in self._tools:
            return None
        try:
            content = await for_jobs.run(self._job.mission.id, (await self._reader()).content, path)
        except (FileError, FilesError):
            return None
        return content.count(b"\n") + (not content.endswith(b"\n"))

    async def _reader(self) -> Files:
        self._files = self._files or await self._host.reader(self._job)
        return self._files

    async def _run(self, tool: t.Shell) -> tuple[str, Block]:
        self._copy = self._copy or await self._opened.enter_async_context(self._host.throwaway(self._job))
        try:
            return self.mask.text(await use_shell(self._copy, tool, self._config.page_chars)), {"ran": tool.command}
        except t.ToolError as failure:
            return self.mask.text(str(failure)), {"ran": tool.command, "is_error": True}
