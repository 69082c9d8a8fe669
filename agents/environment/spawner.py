"""A small program that runs a task's commands one after another, so that they share one sandbox.

Each line of its input is a request in JSON. It answers in frames: the command's output, and then how it ended.
What a command leaves running goes on until this program ends, and what that writes later is dropped.
It is the sandbox's first process, which no signal from a command can reach. It imports only the standard library.
"""

import json
import os
import select
import signal
import struct
import sys
import time
from contextlib import suppress

FRAME = struct.Struct("!cH")  # its kind, and the length of the output or the exit code
OUTPUT, EXITED, TIMED_OUT = b"o", b"x", b"t"
CANNOT_START = 126  # as a shell reports it
_CHUNK_BYTES = 2**16 - 1
_CHUNKS_IN_A_PIPE = 17  # at the largest size that a command can give it


class Spawner:
    def __init__(self) -> None:
        self._woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a first process gets only the signals that it has handlers for
        self._watched = select.poll()
        self._watched.register(0, select.POLLIN)
        self._watched.register(self._woken, select.POLLIN)
        self._command: int | None = None  # the process of the one that is being answered
        self._output: int | None = None
        self._deadline: float | None = None
        self._ending = EXITED

    def serve(self) -> None:
        while True:
            wait_ms = None if self._deadline is None else min(max(self._deadline - time.monotonic(), 0), 3600) * 1000
            ready = dict(self._watched.poll(wait_ms))
            for pipe in ready.keys() - {0, self._woken}:
                self._pass_on(pipe)
            if self._woken in ready:
                os.read(self._woken, 4096)
                self._reap()
            if self._command and self._deadline and time.monotonic() >= self._deadline:
                self._deadline, self._ending = None, TIMED_OUT
                _kill(self._command)
            if 0 in ready:
                if not (request := sys.stdin.buffer.readline()):
                    return
                self._start(**json.loads(request))

    def _start(self, command: str, directory: str, env: dict[str, str], timeout_s: float | None) -> None:
        self._output, written = os.pipe()
        os.set_blocking(self._output, False)
        self._watched.register(self._output, select.POLLIN)
        self._ending = EXITED
        try:
            os.chdir(directory)
            self._command = os.posix_spawn(
                "/bin/sh",
                ["/bin/sh", "-c", command],
                env,
                file_actions=[
                    (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                    (os.POSIX_SPAWN_DUP2, written, 1),
                    (os.POSIX_SPAWN_DUP2, written, 2),
                ],
                setsid=True,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these, and a child would inherit that
            )
            self._deadline = None if timeout_s is None else time.monotonic() + timeout_s
        except (OSError, ValueError) as error:
            os.write(written, f"the command could not be started: {error}".encode(errors="replace")[:4000])
            self._finish(CANNOT_START)
        finally:
            os.close(written)

    def _pass_on(self, pipe: int) -> bool:
        """Whether there may be more to read at once."""
        try:
            chunk = os.read(pipe, _CHUNK_BYTES)
        except BlockingIOError:
            return False
        if not chunk:
            self._watched.unregister(pipe)
            os.close(pipe)
            if pipe == self._output:
                self._output = None
        elif pipe == self._output:
            _send(OUTPUT, len(chunk), chunk)
        return bool(chunk)

    def _reap(self) -> None:
        with suppress(ChildProcessError):  # none is left
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._command:
                    code = os.waitstatus_to_exitcode(ended[1])
                    self._finish(code if code >= 0 else 128 - code)

    def _finish(self, code: int) -> None:
        for _ in range(_CHUNKS_IN_A_PIPE):  # not to its end, as a process in the background may hold it open
            if self._output is None or not self._pass_on(self._output):
                break
        self._command = self._output = self._deadline = None
        _send(self._ending, code)


def _send(kind: bytes, number: int, content: bytes = b"") -> None:
    sys.stdout.buffer.write(FRAME.pack(kind, number) + content)
    sys.stdout.buffer.flush()


def _kill(command: int) -> None:
    """With all that is in its session or descends from it. What earlier commands have left goes on."""
    doomed: set[int] = set()
    found = {command}
    while found:
        for pid in found:
            with suppress(OSError):
                os.kill(pid, signal.SIGSTOP)  # so that it starts no more, and its children stay its own
        doomed |= found
        found = {pid for pid, parent, session in _processes() if parent in doomed or session == command} - doomed
    for pid in (-command, *doomed):
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)


def _processes() -> list[tuple[int, int, int]]:
    found = []
    for pid in filter(str.isdecimal, os.listdir("/proc") if sys.platform == "linux" else ()):
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:
            fields = stat.read().rpartition(b")")[2].split()
            found.append((int(pid), int(fields[1]), int(fields[3])))
    return found


if __name__ == "__main__":
    Spawner().serve()
