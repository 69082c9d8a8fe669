"""Whether this machine can do work at all. Each test blocks, and raises `HostFault` with the cause."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryFile

from missionlog.store.errors import DISK_FULL, NO_PROCESSES, HostFault, raise_if_host_fault, says_disk_is_full

TRIAL_BYTES = 256 * 2**10
NEARLY_FULL_BYTES = 64 * 2**20
SPARE_PIPES = 8
_PIPELINE = " | ".join(["true"] * 6)  # more processes at once than it takes to start a command in the sandbox


def must_be_well(places: Iterable[Path]) -> None:
    must_have_room(places)
    must_have_descriptors()
    must_have_processes()


def must_not_be_to_blame(output: str, places: Sequence[Path]) -> None:
    """For a program that has just failed, and that writes to `places`.

    Many remove what they had half written, which frees a little room. So on a disk that is nearly full, the
    program's own word is taken.
    """
    must_be_well(places)
    for place in places if says_disk_is_full(output) else ():
        with suppress(OSError):
            if shutil.disk_usage(place).free < NEARLY_FULL_BYTES:
                raise HostFault(DISK_FULL, place)


def must_have_room(places: Iterable[Path]) -> None:
    """By writing, as a count of free blocks knows nothing of quotas or inodes."""
    for place in places:
        try:
            with TemporaryFile(dir=place) as file:
                file.write(os.urandom(TRIAL_BYTES))  # random, or a file system that compresses would need no room
        except OSError as error:  # a place that is gone or closed to us is no fault of the host
            raise_if_host_fault(error, place)


def must_have_descriptors() -> None:
    with ExitStack() as opened:
        try:
            for _ in range(SPARE_PIPES):
                for end in os.pipe():
                    opened.callback(os.close, end)
        except OSError as error:
            raise_if_host_fault(error)


def must_have_processes() -> None:
    try:
        trial = subprocess.run(["/bin/sh", "-c", _PIPELINE], env={}, capture_output=True, start_new_session=True)
    except OSError as error:
        raise_if_host_fault(error)
    else:
        if trial.returncode:
            raise HostFault(NO_PROCESSES)
