"""The kernel's list of the names that were touched in some folders (inotify), which saves looking at all the others."""

import ctypes
import os
import struct
from contextlib import suppress

from missionlog.domain.mission.files import paths

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x2, 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
_MOVE_SELF, _OVERFLOW, _WATCH_ENDED = 0x800, 0x4000, 0x8000
_WANTED = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _MOVE_SELF
_EVENT = struct.Struct("iIII")  # watch, mask, cookie, length of the name
_libc = ctypes.CDLL(None)


class Watcher:
    """Where there is no inotify, or the user's share of it is used up, it always answers that it does not know."""

    def __init__(self) -> None:
        self._folders: dict[int, str] = {}
        self._descriptor = -1
        if hasattr(_libc, "inotify_init1"):
            self._descriptor = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def watch(self, path: str, folder: int) -> None:
        """Call it before listing the folder, so that nothing falls in between."""
        if self._descriptor >= 0:
            number = _libc.inotify_add_watch(self._descriptor, b"/proc/self/fd/%d" % folder, _WANTED)
            if number < 0:
                self.close()
            self._folders[number] = path

    def touched(self) -> dict[str, set[str]] | None:
        """The names in each folder since the last call, or None if some may be missing."""
        if self._descriptor < 0:
            return None
        found: dict[str, set[str]] = {}
        is_whole = True
        with suppress(BlockingIOError):
            while events := os.read(self._descriptor, 2**20):
                end = 0
                while end < len(events):
                    number, mask, _, length = _EVENT.unpack_from(events, end)
                    end += _EVENT.size + length
                    if mask & _OVERFLOW or (not length and self._folders.get(number) == ""):  # or the top itself
                        is_whole = False
                    if mask & _WATCH_ENDED:
                        self._folders.pop(number, None)
                    elif length and number in self._folders:
                        name = paths.from_bytes(events[end - length : end].rstrip(b"\0"))
                        found.setdefault(self._folders[number], set()).add(name)
                if len(events) < 2**19:  # that was all; a busy writer could otherwise keep this going
                    break
        return found if is_whole else None

    def __del__(self) -> None:
        self.close()  # a user may have only so many, and an engine that stops does not wait for idle trackers

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
