"""What git ignored at one moment. The rules are copied, so that editing them later hides nothing."""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict

from missionlog.agents.files import git
from missionlog.agents.tools.confined import FileError, open_regular
from missionlog.store.errors import raise_if_host_fault

MAX_RULES_BYTES = 16 * 2**20


class Ignores(TypedDict):
    prefix: str  # the working directory, from the top of its checkout
    general: str  # the user's and the repository's own excludes
    files: dict[str, str]  # each .gitignore, from the top of the checkout


def copy_rules(directory: Path, paths: Iterable[str]) -> Ignores | None:
    """The rules that bear on `paths`. None outside a checkout, or where the checkout ignores the whole directory."""
    top = git.top_level(directory)
    if top is None or (top != directory and git.run(directory, "check-ignore", ".", ok=(0, 1))):
        return None
    prefix = directory.relative_to(top)
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    general = (
        top / (git.setting_path(top, "core.excludesFile") or settings / "git/ignore"),
        top / git.line(top, "rev-parse", "--git-path", "info/exclude"),
    )
    places = {folder / ".gitignore" for path in paths for folder in (prefix / path).parents}
    return Ignores(
        prefix=str(prefix),
        general="\n".join(_text(Path(os.path.realpath(path))) for path in general),
        files={str(place): text for place in places if (text := _text(top / place))},
    )


def ignored(rules: Ignores | None, paths: Iterable[str]) -> set[str]:
    """Git itself decides, in an empty repository that holds only the rules."""
    by_full_path = {f"./{rules['prefix']}/{path}": path for path in paths} if rules else {}
    if not rules or not by_full_path:
        return set()
    with TemporaryDirectory() as name:
        scratch = Path(name)
        git.run(scratch, "init", "--quiet", "--template=")
        git.run(scratch, "config", "core.excludesFile", str(scratch / ".git/general"))
        for place, text in {**rules["files"], ".git/general": rules["general"]}.items():
            (scratch / place).parent.mkdir(parents=True, exist_ok=True)
            (scratch / place).write_bytes(os.fsencode(text))
        found = git.run(
            scratch, "check-ignore", "--no-index", "-z", "--stdin", stdin=git.listing(by_full_path), ok=(0, 1)
        )
    return {by_full_path[path] for path in git.names(found)}


def _text(path: Path) -> str:
    """Like git, it follows no .gitignore that is a link."""
    try:
        with open_regular(path) as file:
            return os.fsdecode(file.read(MAX_RULES_BYTES))
    except (OSError, FileError) as error:
        raise_if_host_fault(error)
        return ""
