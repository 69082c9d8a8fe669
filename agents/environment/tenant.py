"""The environment of a tenant's mission: always a sandbox, with the system's programs and nothing of the host's user.

It has none of that user's toolchains, downloads, variables or name, and of /etc only what programs need to start.
"""

import asyncio
import os
import sys
import sysconfig
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from uuid import uuid4

from missionlog.agents.environment import sandbox, toolchains
from missionlog.agents.environment.base import SetupFailed
from missionlog.agents.environment.bubblewrap import Bubblewrap
from missionlog.agents.environment.project_tools import ProjectTools
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.job import Job
from missionlog.agents.tools.confined import View
from missionlog.agents.workplaces.base import Workplace
from missionlog.domain.mission.spec import Sandbox

_USER, _ID, _HOME = "sandbox", "1000", "/home/sandbox"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_FROM_ETC = (
    *("alternatives", "ld.so.*", "localtime", "os-release", "mime.types", "protocols", "services", "fonts"),
    *("ssl/certs", "ssl/openssl.cnf", "java*", "maven/m2.conf", "perl", "python3*"),
)
_NOT_OF_USR = [Path("/usr", name) for name in ("src", "local/src", "local/etc")]  # where deployments keep their own
_OWN_ETC = {
    "passwd": f"{_USER}:x:{_ID}:{_ID}::{_HOME}:/bin/sh\n",
    "group": f"{_USER}:x:{_ID}:\n",
    "hosts": f"127.0.0.1 localhost {_USER}\n::1 localhost\n",
}
_IDENTITY = ("--unshare-user", "--uid", _ID, "--gid", _ID, "--unshare-uts", "--hostname", _USER)


def variables(search_path: str) -> dict[str, str]:
    return {"PATH": search_path, "HOME": _HOME, "USER": _USER, "LOGNAME": _USER, "LANG": "C.UTF-8"}


class TenantSandbox(Bubblewrap):
    def __init__(
        self, job: Job, data: Path, workplace: Workplace, tools: ProjectTools, search_path: str, opened: Sandbox
    ) -> None:
        """`opened` has only limits."""
        super().__init__(job, data, workplace, tools, opened=opened)
        self._search_path = search_path

    async def _plain_variables(self) -> dict[str, str]:
        return variables(self._search_path)

    async def _before_command(self) -> str:
        if await asyncio.to_thread(sandbox.unavailable):
            raise SetupFailed("a workspace's commands need a sandbox, and none can start here; tell the host admin")
        return await super()._before_command()

    async def _users_places(self) -> list[Path]:
        return []

    async def _confined(self, opened: Sandbox, shared: Sequence[Path], read: Sequence[Path]) -> list[str]:
        await self.workplace.before_sandbox()
        view, data = self.workplace.view, self._data.resolve()
        return await for_jobs.run(self._job.mission.id, _confine, view, data, self._search_path, shared, read)


def _confine(view: View, data: Path, search_path: str, shared: Sequence[Path], read: Sequence[Path]) -> list[str]:
    """`shared` and `read` are a command's scratch folder, the Python that starts it, and a guest that was lent."""
    places = dict.fromkeys([*_shown(search_path), *read], "--ro-bind") | dict.fromkeys(shared, "--bind")
    binds = {
        **{Path("/etc", name): ("--ro-bind", _own_file(data, name, text)) for name, text in _OWN_ETC.items()},
        view.shown: ("--bind", view.real),
        **{view.shown / at: ("--bind" if it.is_writable else "--ro-bind", it.source) for at, it in view.mounts.items()},
    }
    hidden = [data, Path.home().resolve(), *_NOT_OF_USR, *sandbox.private_settings(), *_packages_of_own_python()]
    return [
        *sandbox.start(),
        *_IDENTITY,
        *("--dir", _HOME),
        *sandbox.mount_options(places, hidden, binds),
        *("--chdir", str(view.shown)),
    ]


@cache
def _shown(search_path: str) -> list[Path]:
    system = [*map(Path, _SYSTEM), *(path for pattern in _FROM_ETC for path in Path("/etc").glob(pattern))]
    # A link among the system's programs may lead into somebody's home, so only the other entries are followed.
    others = [entry for entry in search_path.split(os.pathsep) if not toolchains.is_within(Path(entry), system)]
    return [*system, *toolchains.needed(os.pathsep.join(others), Path(os.devnull), [], system)]


def _packages_of_own_python() -> list[Path]:
    """Its standard library has to be shown, which may lie in the user's home, with what they have installed."""
    packages = Path(sysconfig.get_path("purelib", vars={"base": sys.base_prefix})).resolve()
    return [] if packages.is_relative_to("/usr") else [packages]


def _own_file(data: Path, name: str, text: str) -> Path:
    file = data / "tenant-etc" / name
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        draft = file.with_name(uuid4().hex)
        draft.write_text(text)
        draft.replace(file)
    return file
