"""Reads and writes versions of files under one folder. It follows no link, whatever another process does meanwhile."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Literal

from missionlog.agents.environment import programs
from missionlog.agents.files.contents import ContentMissing, Contents, FileTooLarge
from missionlog.agents.secrets.known import SEAL_BYTES, Secrets, is_seal
from missionlog.domain.mission.files import paths
from missionlog.domain.mission.files.changes import MAX_FILE_BYTES, FileVersion, Reason, is_directory

# The errors which mean that a path, or a folder on the way to it, is not what it was a moment ago.
GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
PLAIN_DIRECTORY = FileVersion(kind="directory", mode=0o755)
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Unrecordable(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


# What becomes of a file with secrets. Its content is never among those that can reach the log.
OnSecret = Literal[
    "seal",  # it is read as a line that names a copy on this host, and that line is written as the file
    "withhold",  # it is unrecordable
    "withhold copies",  # in an agent's tree: only what comes from the person's secrets is
]


class Disk:
    def __init__(
        self,
        root: Path,
        contents: Contents,
        partial: str = ".missionlog-partial",
        *,
        secrets: Secrets | None = None,
        on_secret: OnSecret = "seal",
    ) -> None:
        self.root, self.contents, self.secrets, self._on_secret = root, contents, secrets, on_secret
        self._partial = partial  # starts the name of a file while it is written
        self._drafts: dict[str, bytes] = {}  # those names, by path

    def place(self, path: str) -> Path:
        """For mounts and for other programs. Opening this would follow links."""
        return self.root / to_os(path)

    @contextmanager
    def folder(self, path: str) -> Iterator[int]:
        """A descriptor, reached one step at a time so that no step can be a link."""
        descriptor = os.open(self.root, _FOLDER)
        try:
            for name in paths.to_bytes(path).split(b"/") if path else ():
                outer, descriptor = descriptor, os.open(name, _FOLDER, dir_fd=descriptor)
                os.close(outer)
            yield descriptor
        finally:
            os.close(descriptor)

    def names(self, path: str) -> list[str]:
        with unless_gone(), self.folder(path) as folder:
            return names_in(folder)
        return []

    def status(self, path: str) -> os.stat_result | None:
        parent, name = paths.split(path)
        with unless_gone(), self.folder(parent) as folder:
            return os.lstat(paths.to_bytes(name), dir_fd=folder)
        return None

    def version(self, path: str) -> FileVersion | None:
        """What is at the path now. Its content is kept. Raises Unrecordable."""
        parent, name = paths.split(path)
        try:
            with unless_gone(), self.folder(parent) as folder:
                return self.read(folder, path, os.lstat(paths.to_bytes(name), dir_fd=folder))
        except PermissionError:
            raise Unrecordable("unreadable") from None
        return None

    def read(self, folder: int, path: str, status: os.stat_result) -> FileVersion:
        mode, name = stat.S_IMODE(status.st_mode), paths.to_bytes(paths.split(path)[1])
        if stat.S_ISLNK(status.st_mode):
            return self.contents.add_link(os.readlink(name, dir_fd=folder))
        if not mode & stat.S_IRUSR:  # root could read it, but another host might not
            raise Unrecordable("unreadable")
        if stat.S_ISDIR(status.st_mode):
            if not os.access(name, os.R_OK | os.X_OK, dir_fd=folder):
                raise Unrecordable("unreadable")
            return FileVersion(kind="directory", mode=mode)
        if not stat.S_ISREG(status.st_mode):
            raise Unrecordable("special")
        if status.st_size > MAX_FILE_BYTES:
            raise Unrecordable("large")
        try:
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        except PermissionError:
            raise Unrecordable("unreadable") from None
        try:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise FileNotFoundError(errno.ENOENT, "it was replaced")
            with open(descriptor, "rb", buffering=0, closefd=False) as file:
                if self.secrets and self.secrets.may_be_in(path, status.st_size):
                    return self.contents.add(BytesIO(self._screened(self.secrets, to_os(path), file.readall())), mode)
                return self.contents.add(file, mode)
        except FileTooLarge:
            raise Unrecordable("large") from None
        finally:
            os.close(descriptor)

    def _screened(self, secrets: Secrets, path: str, content: bytes) -> bytes:
        if self._on_secret == "seal":
            return secrets.sealed(path, content)
        if secrets.note(path, content) if self._on_secret == "withhold" else secrets.is_from_secret(path, content):
            raise Unrecordable("secret")
        return content

    def is_sealed(self, version: FileVersion | None) -> bool:
        return version is not None and version.size == SEAL_BYTES and is_seal(self.contents.read(version))

    def unsealed(self, version: FileVersion) -> bytes:
        content = self.secrets.unsealed(self.contents.read(version) or b"") if self.secrets else None
        if content is None:
            raise ContentMissing("it holds secrets, and so was kept only on the host where it was changed")
        return content

    def write(self, path: str, version: FileVersion, last_check: Callable[[], None]) -> None:
        """In one step, in place of a file, a link or nothing. `last_check` may raise to prevent it."""
        with self.writable_parent(path) as (folder, name):
            if version.kind == "directory":
                last_check()
                self.create(folder, name, version)
            else:
                with self.drafts({} if path in self._drafts else {path: version}):
                    draft = self._drafts[path]
                    with suppress(FileNotFoundError, PermissionError):  # root must not take over the user's file
                        owner = os.lstat(name, dir_fd=folder)
                        if (owner.st_uid, owner.st_gid) != (os.getuid(), os.getgid()):
                            os.chown(draft, owner.st_uid, owner.st_gid, dir_fd=folder, follow_symlinks=False)
                    last_check()
                    os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)

    @contextmanager
    def drafts(self, versions: Mapping[str, FileVersion]) -> Iterator[None]:
        """Puts each version on the disk beside its path, so that in this block `write` has only to rename it.

        Waiting for the disk takes most of a write's time, and here the files wait together.
        """
        with ExitStack() as cleanup:
            written: list[int] = []

            def start_saving(descriptor: int) -> None:
                written.append(cleanup.enter_context(open(os.dup(descriptor), "wb")).fileno())
                if sys.platform == "linux":
                    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)  # it starts the write, and does not wait

            for path, version in versions.items():
                folder, _ = cleanup.enter_context(self.writable_parent(path))
                self._drafts[path] = f"{self._partial}-{len(self._drafts)}".encode()
                cleanup.callback(self._drop_draft, folder, path)
                self.create(folder, self._drafts[path], version, when_written=start_saving)
            for descriptor in written:
                os.fsync(descriptor)
            yield

    def _drop_draft(self, folder: int, path: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._drafts.pop(path), dir_fd=folder)

    def create(
        self,
        folder: int,
        name: bytes,
        version: FileVersion,
        *,
        mtime_ns: int | None = None,
        when_written: Callable[[int], None] | None = None,
    ) -> None:
        """Where nothing is, or for a directory also where one is."""
        if version.kind == "link":
            os.symlink(self.contents.read(version) or b"", name, dir_fd=folder)
        elif version.kind == "directory":
            with suppress(FileExistsError):
                os.mkdir(name, 0o700, dir_fd=folder)
            descriptor = os.open(name, _FOLDER, dir_fd=folder)
            try:
                os.fchmod(descriptor, version.mode)
            finally:
                os.close(descriptor)
        else:
            secret = self.unsealed(version) if self._on_secret == "seal" and self.is_sealed(version) else None
            with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
                if secret is None:
                    self.contents.write_to(file, version.sha256)
                else:
                    file.write(secret)
                file.flush()
                os.fchmod(file.fileno(), version.mode)
                if mtime_ns is not None:
                    os.utime(file.fileno(), ns=(mtime_ns, mtime_ns))
                if when_written:
                    when_written(file.fileno())

    def remove(self, path: str) -> None:
        """A file, a link or an empty directory, if it is there."""
        with unless_gone(), self.writable_parent(path) as (folder, name):
            if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
                os.rmdir(name, dir_fd=folder)
            else:
                os.unlink(name, dir_fd=folder)

    def discard(self, path: str) -> None:
        """Whatever is there, with all that it holds. For missionlog's own trees only."""
        try:
            self.remove(path)
        except OSError:
            trash = self.root.with_name(f".{self.root.name}-discarded")
            programs.remove_tree(trash)
            with self.writable_parent(path) as (folder, name):
                with suppress(ValueError, NotImplementedError):  # it has just become a link
                    os.chmod(name, 0o700, dir_fd=folder, follow_symlinks=False)  # or it could not be moved
                os.rename(name, trash, src_dir_fd=folder)  # out of reach of what runs in the tree
            programs.remove_tree(trash)

    def force(self, versions: Mapping[str, FileVersion | None]) -> None:
        """Makes each path as given, whatever is there. For missionlog's own trees only."""
        needed = {parent for path, version in versions.items() if version for parent in paths.parents(path)}
        needed -= {parent for parent in needed.difference(versions) if self._is_folder(parent)}  # it keeps its mode
        lacking = {parent: PLAIN_DIRECTORY for parent in needed if not is_directory(versions.get(parent))}
        for path, version in sorted({**versions, **lacking}.items()):
            if version and self.is_sealed(version) and not self._can_unseal(version):
                continue
            is_in_the_way = True
            with suppress(Unrecordable):
                if (current := self.version(path)) == version:
                    continue
                is_in_the_way = not (is_directory(current) and is_directory(version))
            if is_in_the_way:
                self.discard(path)
            if version:
                with self.writable_parent(path) as (folder, name):
                    self.create(folder, name, version)

    def _is_folder(self, path: str) -> bool:
        with suppress(Unrecordable):
            return is_directory(self.version(path))
        return False

    def _can_unseal(self, version: FileVersion) -> bool:
        with suppress(ContentMissing):
            self.unsealed(version)
            return True
        return False

    def remove_partial(self, folder: str) -> None:
        """What a crash during `write` left."""
        for name in self.names(folder):
            if self._partial in (name, name.rpartition("-")[0]):
                self.remove(paths.join(folder, name))

    @contextmanager
    def writable_parent(self, path: str) -> Iterator[tuple[int, bytes]]:
        """The path's folder and its name there. A read-only folder is opened up for the moment."""
        parent, name = paths.split(path)
        with self.folder(parent) as folder:
            mode = stat.S_IMODE(os.fstat(folder).st_mode)
            if not mode & stat.S_IWUSR:
                os.fchmod(folder, mode | stat.S_IWUSR)
            try:
                yield folder, paths.to_bytes(name)
            finally:
                if not mode & stat.S_IWUSR:
                    os.fchmod(folder, mode)


def names_in(folder: int) -> list[str]:
    return [name if name.isascii() else from_os(name) for name in os.listdir(folder)]


def from_os(path: str | Path) -> str:
    """A relative path as Python's own functions give it, in the form that is recorded."""
    name = os.fspath(path)
    return name if name.isascii() else paths.from_bytes(os.fsencode(name))


def to_os(path: str) -> str:
    return path if path.isascii() else os.fsdecode(paths.to_bytes(path))


@contextmanager
def unless_gone() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in GONE:
            raise
