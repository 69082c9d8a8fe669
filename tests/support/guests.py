"""Profiles for the scripted guest, and the real ones."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

SCRIPT = Path(__file__).with_name("scripted_guest.py")
INSTALLED = Path(__file__).parents[2] / ".tools/guests/node_modules/.bin"  # by .ci/run


def scripted(*turns, before="pass", **fields):
    """A profile's `acp`. See `scripted_guest`."""
    return {"command": [sys.executable, str(SCRIPT), before, *turns], **fields}


def path_with_real_guests(path):
    return f"{INSTALLED}{os.pathsep}{path}"


def missing(program):
    if not shutil.which(program, path=path_with_real_guests(os.environ["PATH"])):
        return f"{program} is not installed; docs/guests.md says how to get it"
    return None


def processes_with(word):
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [command.parent.name] if word.encode() in command.read_bytes() else []
    return found
