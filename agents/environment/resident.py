"""A program that lives in an environment for a whole job, and is spoken to over its standard streams."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from missionlog.agents.environment import programs
from missionlog.agents.environment.process import GRACE_S
from missionlog.agents.network.proxy import OwnService

MAX_LINE_BYTES = 16 * 2**20
# It runs where the resident does, as the resident may have left links in its home that the engine must not follow.
_MOVE_IN = """
real=$1; shift
while [ "$1" != -- ]; do
    [ -e "$HOME/$1" ] || [ ! -e "$real/$1" ] || { mkdir -p "$(dirname "$HOME/$1")" && ln -s "$real/$1" "$HOME/$1"; }
    shift
done
shift; exec "$@"
"""
News = Callable[[int | None], Awaitable[list[str]]]


class Resident(NamedTuple):
    argv: Sequence[str]
    variables: Callable[[str], Mapping[str, str]]  # is given the gateway's address
    home: Path  # its home directory, which outlasts it
    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    hosts: Sequence[str] = ()  # beside the mission's
    gateway: OwnService | None = None


def moved_in(resident: Resident, shown: Sequence[Path]) -> list[str]:
    """Its command line. Tools look for their caches under HOME, so its home links to what is shown of the user's."""
    user = Path.home().resolve()
    places = {path.resolve() for path in (*shown, *resident.read)} | set(resident.write)
    inside = [place for place in sorted(places) if user in place.parents]
    return [
        "/bin/sh",
        "-c",
        _MOVE_IN,
        "sh",
        str(user),
        *(str(p.relative_to(user)) for p in inside),
        "--",
        *resident.argv,
    ]


class RunningResident:
    def __init__(self, process: asyncio.subprocess.Process, news: News, notice: str) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process, self._news, self.pid = process, news, process.pid
        self.input, self.output, self.errors = process.stdin, process.stdout, process.stderr
        self.notice = notice  # what it should be told of its tools

    @classmethod
    @asynccontextmanager
    async def started(
        cls, argv: Sequence[str], cwd: Path, env: Mapping[str, str], news: News, notice: str
    ) -> AsyncIterator[Self]:
        pipe = asyncio.subprocess.PIPE
        # Its own session keeps a Ctrl-C at the terminal from reaching it: that only pauses a mission.
        process = await asyncio.create_subprocess_exec(
            *programs.script("reaper.py", "server", *argv),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd=cwd,
            env=env,
            limit=MAX_LINE_BYTES,
            start_new_session=True,
        )
        running = cls(process, news, notice)
        try:
            yield running
        finally:
            await running._end()

    async def exit_code(self) -> int | None:
        """For one that has closed its output. None if it runs on."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), GRACE_S)
        return self._process.returncode

    async def news(self) -> list[str]:
        """The hosts that it was refused since the last time, and the limit that has ended it."""
        return await self._news(self._process.returncode)

    async def _end(self) -> None:
        """Nothing else may be reading from it."""
        if self.input.transport.get_write_buffer_size():
            self.input.transport.abort()  # or the pipe would stay open until all was read
        else:
            self.input.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(GRACE_S):
                await asyncio.gather(_drop(self.output), _drop(self.errors), self._process.wait())


async def _drop(stream: asyncio.StreamReader) -> None:
    while await stream.read(2**20):
        pass
