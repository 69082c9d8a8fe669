"""What one environment's sandboxes are given so that the project's tools work. All of it blocks.

The user's caches are only read. The tasks of a mission share caches of its own. Every other job has its own for as
long as it runs, because a tool trusts its cache, and a check must not trust what a worker's code has written.
"""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import quote
from uuid import uuid4

from missionlog.agents.ecosystems import untrusted
from missionlog.agents.ecosystems.listed import ECOSYSTEMS, installs_into
from missionlog.agents.ecosystems.needs import DOWNLOADED, Ask, Cache, Needs, Project
from missionlog.agents.environment import programs
from missionlog.agents.tools.confined import Mount, View

_MOST_FOLDERS = 200  # at the top of a project, that are looked into for signs of an ecosystem


class Provisions(NamedTuple):
    read: list[Path]
    hidden: list[Path]
    mounts: dict[Path, Mount]  # by the path in the sandbox, outside the working directory
    inside: dict[Path, Mount]  # by the path in the working directory
    variables: dict[str, str]

    @classmethod
    def none(cls) -> "Provisions":
        return cls([], [], {}, {}, {})


class Caches:
    """They lie in `own`. Each starts as a copy from the first of `sources` that has it. `shared` is the mission's."""

    def __init__(self, own: Path, sources: Sequence[Path], shared: Path, ask: Ask, copy: Path | None) -> None:
        """`copy` is the private copy, where `own` is shared with other tasks. A copy has one task at a time."""
        self.own, self._sources, self._shared, self._ask = own, sources, shared, ask
        self._of_copy = f"-{sha256(bytes(copy)).hexdigest()[:16]}" if copy else ""

    def provide(
        self, view: View, commands: str, *, is_offline: bool, proxy_port: int | None, is_installing: bool
    ) -> Provisions:
        read_only = {PurePosixPath(path): each.source for path, each in view.mounts.items() if not each.is_writable}
        files = _paths_near_top(view.real)
        project = Project(
            Path.home(), os.environ, view.real, files, commands, read_only, is_offline, proxy_port, is_installing
        )
        found = Provisions.none()
        self.own.mkdir(parents=True, exist_ok=True)
        for ecosystem in ECOSYSTEMS:
            self._add(ecosystem.needs(project), project, found)
        return found

    def _add(self, needs: Needs, project: Project, found: Provisions) -> None:
        found.read.extend(path for path in needs.read if not project.home.resolve().is_relative_to(path.resolve()))
        found.hidden.extend(needs.credentials)
        found.variables.update(needs.variables)
        for path, source in needs.read_at.items():
            if source.is_dir():
                found.mounts[path] = Mount(source.resolve(), is_writable=False)
        for cache in needs.caches:
            found.mounts[cache.path] = Mount(self._made(cache), is_writable=True)
            if cache.downloads and cache.path.is_dir():
                found.mounts[DOWNLOADED / cache.name] = Mount(cache.path.resolve(), is_writable=False)
        for path, text in needs.settings.items():
            draft = self.own / uuid4().hex
            draft.write_text(text)
            found.mounts[path] = Mount(draft.replace(self.own / quote(str(path), safe="")), is_writable=False)
        for folder in needs.written_inside:
            source = project.read_only[folder.parent]
            if Path(folder.parent) in found.inside or not _is_folder(source / folder.name):
                siblings = [each.name for each in needs.written_inside if each.parent == folder.parent]
                found.inside[Path(folder.parent)] = Mount(self._twin(source, siblings), is_writable=False)
            cache = Cache(quote(str(folder), safe=""), Path(folder))
            found.inside[cache.path] = Mount(self._made(cache), is_writable=True)

    def _made(self, cache: Cache) -> Path:
        place = self.own / (cache.name + self._of_copy if cache.is_exclusive else cache.name)
        if not place.exists():
            draft = self.own / uuid4().hex
            if source := next((each / cache.name for each in self._sources if (each / cache.name).is_dir()), None):
                programs.copy_tree(source, draft)
            elif cache.downloads:
                _link_downloads(cache, draft)
            else:
                draft.mkdir()
                cache.fill(draft, self._ask)
            _put_in_place(draft, place)
        return place

    def _twin(self, environment: Path, folders: Sequence[str]) -> Path:
        """The same files with these folders added. Nothing can be mounted on a folder that the user's does not have."""
        status = environment.stat()
        place = self._shared / f"twin-{status.st_ino}-{status.st_mtime_ns}"
        if not place.exists():
            draft = self._shared / uuid4().hex
            programs.copy_tree(environment, draft, may_link=True)
            for name in folders:
                programs.remove_tree(draft / name)
                (draft / name).mkdir()
            _put_in_place(draft, place)
        return place


def places_read() -> list[Path]:
    """All of the user's that a project of any ecosystem could be shown."""
    project = Project(Path.home(), os.environ, Path(), [], "", {}, is_offline=True, uses_everything=True)
    needs = [ecosystem.needs(project) for ecosystem in ECOSYSTEMS]
    places = [path for each in needs for path in (*each.read, *(cache.path for cache in each.caches))]
    places += installs_into(project.home, project.variables)  # `setup` works on copies of these
    return [path for path in places if not project.home.resolve().is_relative_to(path.resolve())]


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _put_in_place(draft: Path, place: Path) -> None:
    if not any(draft.iterdir()):  # a rename would replace an empty folder that another task has mounted
        draft.rmdir()
        place.mkdir(exist_ok=True)
        return
    try:
        draft.rename(place)
    except OSError:
        if not place.exists():
            raise
        programs.remove_tree(draft)  # another task was quicker


def _link_downloads(cache: Cache, target: Path) -> None:
    target.mkdir()
    unwanted = cache.unwanted()
    for parent, folders, files in os.walk(cache.path):
        folder = os.path.relpath(parent, cache.path)
        if folder != "." and cache.is_whole(folder, files):
            (target / folder).symlink_to(DOWNLOADED / cache.name / folder)
            folders.clear()
            continue
        (target / folder).mkdir(exist_ok=True)
        for name in [*folders, *files]:
            path = os.path.normpath(f"{folder}/{name}")
            if path in unwanted or untrusted.matches(path, cache.left_out):
                with suppress(ValueError):  # it is a file
                    folders.remove(name)
            elif os.path.islink(f"{parent}/{name}") or untrusted.matches(path, cache.copied):
                with suppress(FileNotFoundError, PermissionError):
                    shutil.copy2(f"{parent}/{name}", target / path, follow_symlinks=False)
            elif not os.path.isdir(f"{parent}/{name}"):
                os.symlink(f"{DOWNLOADED}/{cache.name}/{path}", f"{target}/{path}")


def _paths_near_top(directory: Path) -> list[str]:
    paths = []
    for folder in [directory, *[each for each in directory.glob("*") if _is_folder(each)][:_MOST_FOLDERS]]:
        with suppress(OSError):
            paths += [str(each.relative_to(directory)) for each in folder.iterdir()]
    return paths
