"""Run a program so that it cannot outlive its job or fill the engine's memory."""

import asyncio
import codecs
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import NamedTuple, TextIO, cast

from missionlog.agents.environment import programs
from missionlog.agents.environment.output import Excerpt, Mask
from missionlog.agents.environment.reaper import CANNOT_START
from missionlog.store.errors import raise_if_host_fault

OUTPUT_CHARS = 30_000
MAX_FILED_CHARS = 256 * 2**20  # so that a command which never stops printing cannot fill the disk
GRACE_S = 5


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


class Collector:
    """Takes a command's output as it comes. With `keep_stdout`, standard error (2) comes apart from the rest."""

    def __init__(
        self,
        mask: Mask,
        chars: int = OUTPUT_CHARS,
        on_output: Callable[[str], None] | None = None,
        file: TextIO | None = None,
        *,
        keep_stdout: bool = False,
    ) -> None:
        self._on_output, self._file, self.keep_stdout = on_output, file, keep_stdout
        self._pipes = {fd: _Pipe(mask) for fd in (1, 2)}
        self._output, self._stdout = Excerpt(chars), Excerpt(OUTPUT_CHARS)
        self._fault: OSError | None = None

    def add(self, data: bytes, fd: int = 1, *, last: bool = False) -> None:
        text = self._pipes[fd].text(data, last=last)
        if self._file and self._output.length < MAX_FILED_CHARS:
            try:
                self._file.write(text)
            except OSError as error:  # the event loop calls this, and would only log it
                self._file, self._fault = None, error
        self._output.add(text)
        if fd == 1 and self.keep_stdout:
            self._stdout.add(text)
        if text and self._on_output:
            self._on_output(text)

    def result(self, exit_code: int, *, timed_out: bool) -> CommandResult:
        for fd in self._pipes:
            self.add(b"", fd, last=True)
        if self._fault:
            raise self._fault
        return CommandResult(exit_code, str(self._output), timed_out, self._stdout.ending(), self._output.length)


class _OutputListener(asyncio.SubprocessProtocol):
    def __init__(self, output: Collector) -> None:
        self._output, self._open = output, {1, 2} if output.keep_stdout else {1}
        self.exited, self.drained = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._output.add(data, fd)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._open.discard(fd)
        if not self._open:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()


async def run(
    argv: Sequence[str],
    output: Collector,
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout_s: float | None = None,
    on_start: Callable[[int], None] = lambda reaper: None,
) -> CommandResult:
    """Every descendant has ended by the time this returns or is cancelled."""
    listener = _OutputListener(output)
    try:
        # Its own session keeps a Ctrl-C at the terminal from reaching it: that only pauses a mission.
        transport, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: listener,
            *programs.script("reaper.py", "command", *argv),
            cwd=cwd,
            env=env,
            stderr=asyncio.subprocess.PIPE if output.keep_stdout else asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise_if_host_fault(error)
        return CommandResult(CANNOT_START, f"the command could not be started: {error}")
    lifeline = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
    try:
        on_start(transport.get_pid())
        lifeline.write(b"!")
        timed_out = not await _within(timeout_s, listener.exited)
    finally:
        lifeline.close()
        try:
            await _within(GRACE_S, listener.exited)
            await _within(GRACE_S, listener.drained)  # a process that could not be killed may still hold the pipe
        finally:
            if listener.exited.is_set():  # closing sooner would kill the reaper before it has done its work
                transport.close()
    code = transport.get_returncode()
    return output.result(CANNOT_START if code is None else code, timed_out=timed_out)


async def _within(seconds: float | None, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
