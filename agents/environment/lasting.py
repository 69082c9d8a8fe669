"""The engine's side of `spawner.py`: a place for commands whose background processes last until it is ended."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from missionlog.agents.environment import programs
from missionlog.agents.environment.process import GRACE_S, Collector, CommandResult
from missionlog.agents.environment.spawner import FRAME, OUTPUT, TIMED_OUT

KILLED = 137  # as a shell reports it
_LOST = "\n[the sandbox has ended, with all that ran in it; the next command gets a new one]"


class LastingProcesses:
    """All of them end with `end`, and also if the engine is killed."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process, self._requests, self.pid = process, process.stdin, process.pid
        self._answers, self._complaints = process.stdout, process.stderr

    @classmethod
    async def start(cls, spawner: Sequence[str], env: Mapping[str, str]) -> Self:
        pipe = asyncio.subprocess.PIPE
        # Its own session keeps a Ctrl-C at the terminal from reaching it: that only pauses a mission.
        process = await asyncio.create_subprocess_exec(
            *programs.script("reaper.py", "server", *spawner),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd="/",
            env=env,
            start_new_session=True,
        )
        return cls(process)

    @property
    def has_ended(self) -> bool:
        return self._requests.is_closing() or self._process.returncode is not None

    async def run(
        self, command: str, directory: Path, env: Mapping[str, str], timeout_s: float | None, output: Collector
    ) -> CommandResult:
        request = {"command": command, "directory": str(directory), "env": env, "timeout_s": timeout_s}
        self._requests.write(json.dumps(request).encode() + b"\n")
        try:
            async with asyncio.timeout(timeout_s and timeout_s + GRACE_S):
                while True:
                    kind, number = FRAME.unpack(await self._answers.readexactly(FRAME.size))
                    if kind != OUTPUT:
                        return output.result(number, timed_out=kind == TIMED_OUT)
                    output.add(await self._answers.readexactly(number))
        except (asyncio.IncompleteReadError, TimeoutError) as error:
            output.add(await self.end() + _LOST.encode())
            return output.result(self._process.returncode or KILLED, timed_out=isinstance(error, TimeoutError))
        except BaseException:
            await self.end()
            raise

    async def end(self) -> bytes:
        """Gives what it said on standard error, such as why it could not start."""
        self._requests.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(GRACE_S):
                while await self._answers.read(2**16):  # it may be held up in writing
                    pass
                complaint = await self._complaints.read(4000)
                await self._process.wait()
                return complaint
        return b""
