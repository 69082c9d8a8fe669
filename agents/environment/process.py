"""Run a program so that it cannot outlive its job or fill the engine's memory."""

import asyncio
import codecs
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import NamedTuple, cast

from missionlog.agents.environment import programs
from missionlog.agents.environment.output import Excerpt, Mask
from missionlog.agents.environment.reaper import CANNOT_START
from missionlog.store.errors import raise_if_host_fault

OUTPUT_CHARS = 30_000
_GRACE_S = 5


class CommandResult(NamedTuple):
    exit_code: int
    output: str  # standard output and error, interleaved
    timed_out: bool = False
    stdout: str = ""  # the end of standard output alone, where `keep_stdout` asked for it
    length: int = 0  # of all the output, of which `output` may be an excerpt


class _Pipe:
    def __init__(self, mask: Mask) -> None:
        self._mask = copy(mask)  # a mask remembers the end of its own stream
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def text(self, data: bytes, *, last: bool) -> str:
        return self._mask.piece(self._decoder.decode(data, last), last=last).replace("\0", "\ufffd")


class _OutputListener(asyncio.SubprocessProtocol):
    def __init__(self, mask: Mask, on_output: Callable[[str], None] | None, keep_stdout: bool, chars: int) -> None:
        self._on_output, self._keep_stdout = on_output, keep_stdout
        self._open = {fd: _Pipe(mask) for fd in ((1, 2) if keep_stdout else (1,))}
        self.output, self.stdout = Excerpt(chars), Excerpt(OUTPUT_CHARS)
        self.exited, self.drained = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._take(fd, self._open[fd].text(data, last=False))

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd in self._open:
            self._take(fd, self._open.pop(fd).text(b"", last=True))
        if not self._open:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    def _take(self, fd: int, text: str) -> None:
        self.output.add(text)
        if fd == 1 and self._keep_stdout:
            self.stdout.add(text)
        if text and self._on_output:
            self._on_output(text)


async def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    mask: Mask,
    timeout_s: float | None = None,
    on_output: Callable[[str], None] | None = None,
    keep_stdout: bool = False,
    afterwards: Sequence[str] = (),
    output_chars: int = OUTPUT_CHARS,
) -> CommandResult:
    """Every descendant has ended by the time this returns or is cancelled.

    The program `afterwards` runs once they have, even if the engine has been killed.
    """
    listener = _OutputListener(mask, on_output, keep_stdout, output_chars)
    try:
        # Its own session keeps a Ctrl-C at the terminal from reaching it: that only pauses a mission.
        transport, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: listener,
            *programs.script("reaper.py", "command", shlex.join(afterwards), *argv),
            cwd=cwd,
            env=env,
            stderr=asyncio.subprocess.PIPE if keep_stdout else asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise_if_host_fault(error)
        return CommandResult(CANNOT_START, f"the command could not be started: {error}")
    lifeline = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
    try:
        lifeline.write(b"!")
        timed_out = not await _within(timeout_s, listener.exited)
    finally:
        lifeline.close()
        try:
            await _within(_GRACE_S, listener.exited)
            await _within(_GRACE_S, listener.drained)  # a process that could not be killed may still hold the pipe
        finally:
            if listener.exited.is_set():  # closing sooner would kill the reaper before it has done its work
                transport.close()
    code = transport.get_returncode()
    output, stdout = listener.output, listener.stdout.ending()
    return CommandResult(CANNOT_START if code is None else code, str(output), timed_out, stdout, output.length)


async def _within(seconds: float | None, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
