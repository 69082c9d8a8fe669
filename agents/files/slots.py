"""The folders that hold a mission's copies, and whose work is in each."""

from contextlib import suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from missionlog.agents.environment import programs
from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.tracker import Tracker
from missionlog.domain.mission.files.changes import FileChange


class Slot:
    """Its owner is the task whose work it holds. It is locked while it is open, however long it has an owner."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = FileLock(folder / "lock", thread_local=False)
        folder.mkdir(parents=True, exist_ok=True)

    @classmethod
    def all_in(cls, folder: Path) -> list["Slot"]:
        return [cls(each) for each in folder.glob("*")]

    @classmethod
    def take(cls, folder: Path, owner: str | None) -> "Slot":
        """The owner's slot, or else a free one, locked."""
        for slot in cls.all_in(folder):
            if owner is not None and slot.owner() == owner:
                if slot._try_lock():
                    return slot
                raise FilesError(f"the copy of {owner} is still open, in an earlier attempt that has not ended")
        for number in count():
            slot = cls(folder / str(number))
            if slot.owner() is None and slot._try_lock():
                if slot.owner() is None:
                    break
                slot.lock.release()
        return slot

    def begin(self, tracker: Tracker, owner: str | None, recorded: list[FileChange]) -> None:
        """Notes that the tree now holds exactly these changes of the owner's."""
        with tracker.index.transaction:
            tracker.index.set_reported(recorded)
        (self.folder / "boot").write_bytes(_boot_id())
        self.set_owner(owner)

    def is_intact(self) -> bool:
        """Whether it holds an owner's work. Not after a restart of the machine, which may have cut its files short."""
        with suppress(FileNotFoundError):
            return self.owner() is not None and (self.folder / "boot").read_bytes() == _boot_id()
        return False

    def _try_lock(self) -> bool:
        with suppress(Timeout):
            self.lock.acquire(blocking=False)
        return self.lock.is_locked

    def owner(self) -> str | None:
        with suppress(FileNotFoundError):
            return (self.folder / "owner").read_text(encoding="utf-8")
        return None

    def set_owner(self, owner: str | None) -> None:
        if owner is None:
            (self.folder / "owner").unlink(missing_ok=True)
        else:
            (self.folder / "owner").write_text(owner, encoding="utf-8")

    def empty_unless_owned(self) -> None:
        for part in self.folder.iterdir() if self.owner() is None else ():
            if part.name != "lock":
                programs.remove_tree(part)


def _boot_id() -> bytes:
    with suppress(FileNotFoundError):  # only Linux has one
        return Path("/proc/sys/kernel/random/boot_id").read_bytes()
    return b""
