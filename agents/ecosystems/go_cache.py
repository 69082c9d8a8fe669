"""Copies what a project can use of the user's Go build cache.

The cache itself is never shown to an agent: it holds what tests printed, and files that other projects embedded.
Go names each result by a hash of all that went into it. So what is filed under the hashes of the sandbox's own
files holds nothing that could not be built there.
"""

import re
import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from missionlog.agents.ecosystems.needs import Ask, Project, text_at

_MOST_MODULES = 20
_FLAGS = re.compile(r"(?<!\S)-(?:race|cover|trimpath|tags[= ][\w,]+)(?![\w-])")  # they change what is compiled
_RESULT = re.compile(r"(?m)^HASH\[(?:build|vet) .*\]: ([0-9a-f]{64})$")
_PART = re.compile(r'(?m)^HASH subkey ([0-9a-f]{64}) ".*" = ([0-9a-f]{64})$')  # such as the compiler's warnings
_ENTRY = re.compile(r"v1 [0-9a-f]{64} ([0-9a-f]{64}) ")


def copy_wanted(project: Project, users: Path, variables: Mapping[str, str], target: Path, ask: Ask) -> None:
    """`go test -n` looks each step up and runs none. This blocks."""
    modules = [str(path.parent) for path in map(PurePosixPath, project.files) if path.name == "go.mod"]
    program = shutil.which("go")
    if not (modules and program and users.is_dir()):
        return
    steps = [
        f"(cd ./{shlex.quote(module)} && go test -n {flags} ./...)"
        for module in sorted(modules)[:_MOST_MODULES]
        for flags in {"", " ".join(_FLAGS.findall(project.commands))}
    ]
    variables = {**variables, "GOCACHE": str(users), "GODEBUG": "gocachehash=1,goindex=0"}
    printed = ask(Path(program), "; ".join(steps), variables, [users, Path(variables["GOMODCACHE"])])
    results = set(_RESULT.findall(printed))
    for name in results | {part for whole, part in _PART.findall(printed) if whole in results}:
        if entry := _ENTRY.match(text_at(users / name[:2] / f"{name}-a")):
            with suppress(FileNotFoundError, PermissionError):  # Go builds what it does not find
                _copy(users, target, f"{entry[1]}-d")
                _copy(users, target, f"{name}-a")


def _copy(users: Path, target: Path, name: str) -> None:
    (target / name[:2]).mkdir(exist_ok=True)
    shutil.copyfile(users / name[:2] / name, target / name[:2] / name)
