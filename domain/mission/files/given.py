"""The files that a mission is given at its start."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, FailFast, Field

from missionlog.domain.mission.files import paths
from missionlog.domain.shared.fields import Argument

MAX_GIVEN_FILES = 1_000
MAX_GIVEN_BYTES = 2**30
FILE_ID = r"^f[0-9a-f]{32}$"


def _within_limit(files: Any) -> Any:
    if isinstance(files, dict) and len(files) > MAX_GIVEN_FILES:
        raise ValueError(f"a mission can be given {MAX_GIVEN_FILES:,} files; give an archive instead")
    return files


def _make_a_tree(files: dict[str, str]) -> dict[str, str]:
    folders = {folder for path in map(paths.valid_path, files) for folder in paths.parents(path)}
    if both := sorted(folders.intersection(files)):
        raise ValueError(f"{both[0][:200]!r} is given as a file, and as the folder of another")
    everything = folders.union(files)
    for folder in {paths.split(path)[0] for path in files}:
        if _is_repository(folder, everything):
            raise ValueError(f"git would take {folder[:200] or '.'!r} for a repository, and run what its settings name")
    return files


def _is_repository(folder: str, everything: set[str]) -> bool:
    return paths.is_bare_repository(lambda name: paths.join(folder, name) in everything)


GivenFiles = Annotated[
    dict[str, Argument],
    FailFast(),
    BeforeValidator(_within_limit),
    AfterValidator(_make_a_tree),
    Field(description="By its path in the mission's directory, the id that `POST /v1/files` gave each file"),
]
