"""A small program that runs a command and leaves none of its descendants behind.

It ends them when the command exits, or when its own standard input closes. The engine holds the other end of
that pipe, so the kernel closes it even if the engine is killed. It starts once for each command, so it imports little.

    reaper.py command|server PROGRAM [ARGUMENT...]

A `server` reads that standard input, and a `command` has none.
"""

import ctypes
import os
import select
import signal
import sys
from contextlib import suppress

PR_SET_CHILD_SUBREAPER = 36
CANNOT_START = 126  # as a shell reports it
SERVER_GRACE_MS = 500  # to exit by itself, once its input has closed


def main(kind: str, *argv: str) -> int:
    # Until the engine says go, it may yet kill this process, which would orphan the command.
    if kind == "command" and not os.read(0, 1):
        return 1
    if sys.platform == "linux":  # orphans come to this process, so a daemon with its own session is found too
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    try:
        command = os.posix_spawnp(
            argv[0],
            argv,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)] if kind == "command" else [],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these, and a child would inherit that
        )
    except OSError as error:
        print(f"it could not be started: {error}", file=sys.stderr)
        return CANNOT_START
    try:
        return _wait(command, woken, 0 if kind == "command" else SERVER_GRACE_MS)
    finally:
        _kill_descendants(command)


def _wait(command: int, woken: int, grace_ms: int) -> int:
    watched = select.poll()
    watched.register(0, select.POLLHUP)
    watched.register(woken, select.POLLIN)
    while 0 not in dict(watched.poll()) and signal.SIGTERM not in os.read(woken, 4096):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code
    watched.unregister(0)
    watched.poll(grace_ms)
    return 128 + signal.SIGKILL


def _kill_descendants(command: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(command, signal.SIGKILL)
    with suppress(ChildProcessError):  # none is left
        while True:
            os.waitpid(-1, os.WNOHANG)
            for child in _children():
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(child, signal.SIGKILL)
            os.wait()


def _children() -> list[int]:
    children = []
    for pid in filter(str.isdecimal, os.listdir("/proc") if sys.platform == "linux" else ()):
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(pid))
    return children


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
