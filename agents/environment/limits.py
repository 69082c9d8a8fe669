"""Holds one sandbox to its limits on memory, processes and disk, and says which one it passed.

It is watched from outside, and ended whole. Control groups need rights that an ordinary user may lack. The kernel's
own limits on memory are for each process, break Java and AddressSanitizer, and leave the cause unnamed.
"""

import asyncio
import os
import re
import resource
import shutil
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import ByteSize

from missionlog.agents.environment import programs
from missionlog.domain.mission.spec import Sandbox

DEFAULT_PROCESSES = 8192
LEAST_DEFAULT_DISK = 2**30
_IN_MEMORY = ("", "tmp", "dev")  # a sandbox's root, which holds its home directory, and the others of that kind
_FASTEST_GROWTH = (8 * 2**30, 8000)  # bytes and processes in a second


class SandboxLimits(NamedTuple):
    memory: int
    processes: int
    disk: int
    is_disk_chosen: bool

    @classmethod
    def of(cls, sandbox: Sandbox, data: Path) -> Self:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 // 4
        free = shutil.disk_usage(next(place for place in (data, *data.parents) if place.exists())).free
        disk = sandbox.disk or max(free // 2, LEAST_DEFAULT_DISK)
        return cls(sandbox.memory or memory, sandbox.processes or DEFAULT_PROCESSES, disk, sandbox.disk is not None)

    def backstop(self) -> list[str]:
        """Goes before the sandbox's first program, and stops what grows too fast to be seen in time."""
        if not (prlimit := programs.find("prlimit")):
            return []
        processes = _at_most(resource.RLIMIT_NPROC, 2 * self.processes + 256)
        return [prlimit, f"--nproc={processes}", f"--fsize={_at_most(resource.RLIMIT_FSIZE, 2 * self.disk)}", "--"]

    @property
    def pause_s(self) -> float:
        """Between two looks. A small limit is passed sooner."""
        return min(0.25, max(0.02, min(self.memory / _FASTEST_GROWTH[0], self.processes / _FASTEST_GROWTH[1])))


def _at_most(kind: int, wanted: int) -> int:
    present = resource.getrlimit(kind)[0]
    return wanted if present == resource.RLIM_INFINITY else min(wanted, present)


def size_in_words(size: int) -> str:
    return ByteSize(size).human_readable(decimal=True, separator=" ")


class Watch:
    """For the sandboxes of one environment, which run one after another. `places` gives the folders that they write."""

    def __init__(self, limits: SandboxLimits, places: Callable[[], Sequence[Path]]) -> None:
        self.limits, self._places = limits, places
        self._began_ns: int | None = None
        self._reaper = 0
        self._loops: list[asyncio.Task[None]] = []
        self._passed = ""
        self._written = 0  # at the last count, and all that the disk has lost since
        self._free = 0
        self._allowed = limits.disk
        self._count_again_at = 0.0

    def begin(self, reaper: int) -> None:
        """`reaper` is the process that is about to start a sandbox."""
        self.end()
        self._reaper, self._began_ns = reaper, self._began_ns or time.time_ns()
        self._free = shutil.disk_usage(self._places()[0]).free
        looks = ((self._look_at_processes, self.limits.pause_s), (self._look_at_disk, 0.25))
        self._loops = [asyncio.create_task(_repeat(look, pause_s)) for look, pause_s in looks]

    def end(self) -> None:
        for loop in self._loops:
            loop.cancel()
        self._loops = []

    def news(self) -> str:
        """The limit that has been passed since the last time, as a line for the worker."""
        passed, self._passed = self._passed, ""
        return passed

    async def after_command(self, *, has_failed: bool) -> None:
        """It may have been too quick to be seen."""
        if self._began_ns and not self._passed and (has_failed or self.limits.is_disk_chosen):
            self._count_again_at = 0
            await asyncio.to_thread(self._look_at_processes)
            await asyncio.to_thread(self._look_at_disk)

    def _look_at_processes(self) -> None:
        if not (root := self._root()):
            return
        statuses = [_numbers(root / "proc" / pid / "status") for pid in _processes(root)]
        if sum(status.get("Threads", 0) for status in statuses) > self.limits.processes:
            self._stop(f"{self.limits.processes:,} processes and threads (sandbox.processes). Start fewer at a time")
            return
        files, most = _held_in_memory(root), self.limits.memory
        if files + _bytes(statuses, "RssAnon", "RssShmem", "VmSwap") > most:
            # Slower to read, but it counts only once what a process shares with those that it has forked.
            shares = [_numbers(root / "proc" / pid / "smaps_rollup") for pid in _processes(root)]
            if max(files, _bytes(shares, "Pss_Shmem")) + _bytes(shares, "Pss_Anon", "SwapPss") > most:
                self._stop(f"{size_in_words(most)} of memory (sandbox.memory), which includes the files in /tmp")

    def _look_at_disk(self) -> None:
        """To count is slow, so under the default limit that waits until the disk has lost enough room."""
        places, root, began = self._places(), self._root(), time.monotonic()
        free, files = shutil.disk_usage(places[0]).free, _held_in_memory(root) if root else 0
        self._written, self._free = self._written + max(0, self._free - free), free
        is_due = self.limits.is_disk_chosen and began >= self._count_again_at
        if is_due or self._written + files > self._allowed:
            self._written = sum(sum(_sizes_since(place, self._began_ns or 0)) for place in places)
            self._count_again_at = began + 20 * (time.monotonic() - began)
            if self._written + files > self._allowed:
                self._stop(f"{size_in_words(self.limits.disk)} written (sandbox.disk). Remove what is not needed")
            self._allowed = max(self.limits.disk, self._written)  # or not even `rm` could run

    def _stop(self, limit: str) -> None:
        self._passed = f"[all that ran in the sandbox was stopped, for passing its limit of {limit}]"
        if first := self._first_process():
            with suppress(ProcessLookupError):
                os.kill(first, signal.SIGKILL)  # the kernel ends the others with it

    def _first_process(self) -> int | None:
        """The reaper's child is bubblewrap, whose child is the first process in the sandbox."""
        with suppress(OSError, IndexError):
            return _child_of(_child_of(self._reaper)) if self._loops else None
        return None

    def _root(self) -> Path | None:
        """Until the sandbox has been set up, its first process still sees the host's files."""
        with suppress(OSError):
            if first := self._first_process():
                root = Path(f"/proc/{first}/root")
                return root if (root / "proc/1").stat().st_dev != Path("/proc").stat().st_dev else None
        return None


async def _repeat(look: Callable[[], None], pause_s: float) -> None:
    while True:
        await asyncio.sleep(pause_s)
        with suppress(OSError):
            await asyncio.to_thread(look)


def _child_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_bytes().split()[0])


def _processes(root: Path) -> list[str]:
    with suppress(OSError):
        return list(filter(str.isdecimal, os.listdir(root / "proc")))
    return []


def _numbers(file: Path) -> dict[str, int]:
    with suppress(OSError):
        return {name.decode(): int(number) for name, number in re.findall(rb"(?m)^(\w+):\s+(\d+)", file.read_bytes())}
    return {}


def _bytes(processes: list[dict[str, int]], *names: str) -> int:
    return 1024 * sum(process.get(name, 0) for process in processes for name in names)


def _held_in_memory(root: Path) -> int:
    with suppress(OSError):
        return sum(shutil.disk_usage(root / name).used for name in _IN_MEMORY)
    return 0


def _sizes_since(place: Path, began_ns: int) -> Iterator[int]:
    """Of what was made or changed since then. Unlike other times, ctime cannot be set."""
    folders = [str(place)]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    if status.st_ctime_ns >= began_ns:
                        yield status.st_blocks * 512 // (1 if entry.is_dir() else status.st_nlink or 1)
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
