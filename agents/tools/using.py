"""Running the tools that work on files, for whichever role has them."""

from collections.abc import Awaitable, Callable

from missionlog.agents.environment.base import Environment
from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.providers.provider import Block
from missionlog.agents.tools import definitions as t
from missionlog.agents.tools import media
from missionlog.agents.tools.files import Files

_MARKS_CHARS = 100  # room in a page for the words that say what was cut


def use_files(files: Files, tool: t.Tool, config: ModelConfig) -> tuple[str, Block]:
    """What the model is told, and what else the result's entry holds. This blocks."""
    if isinstance(tool, t.ReadFile) and media.is_media(tool.path):
        return media.show(tool.path, files.content(tool.path), config, tool.offset, tool.limit)
    room = config.page_chars - _MARKS_CHARS
    match tool:
        case t.ReadFile():
            return files.read(tool.path, tool.offset, tool.limit, room), {}
        case t.WriteFile():
            return files.write(**vars(tool)), {}
        case t.EditFile():
            return files.edit(**vars(tool)), {}
        case t.ListFiles():
            return files.list(**vars(tool), max_chars=room), {}
    return files.search(**vars(tool), max_chars=room), {}


async def use_shell(
    environment: Environment, tool: t.Shell, page_chars: int, news: Callable[[], Awaitable[str]] | None = None
) -> str:
    """`news` gives what else the model is to be told, once the command has ended."""
    room = page_chars - _MARKS_CHARS
    ran = await environment.run(tool.command, timeout_s=tool.timeout_s, output_chars=room, keep_background=True)
    ending = f"stopped after {tool.timeout_s:g} s" if ran.timed_out else f"exit code {ran.exit_code}"
    answer = f"{ran.output}{await news() if news else ''}\n[{ending}]"
    if ran.timed_out or ran.exit_code:
        raise t.ToolError(answer)
    return answer
