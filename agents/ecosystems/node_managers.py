"""What pnpm, Yarn and Corepack need in a sandbox. npm, and the test runners, are in `node.py`."""

import os
import re
import shutil
from pathlib import Path, PurePosixPath

from missionlog.agents.ecosystems import untrusted
from missionlog.agents.ecosystems.ecosystem import Ecosystem
from missionlog.agents.ecosystems.needs import Cache, Needs, Project, at_depth, text_at

_USES_PNPM, _USES_YARN = r"\bpnp[mx]\b", r"\byarn(rc|pkg)?\b"
_STORE_SETTING = re.compile(r"""(?m)^(?:store-dir *=|storeDir:) *["']?([^"'\r\n]*[^"'\s])""")
_STORE_OF_A_DISK = re.compile(r"""storeDir"?: *["']?(/[^"'\n]*/\.pnpm-store)/v\d+""")
_RESOLUTION = re.compile(r'(?m)^  resolution: "(@?[^@"]+)@([a-z]+)(?:(?<=@npm):([\d.]+))?')


def _corepack(project: Project) -> Needs:
    place = project.place("COREPACK_HOME", project.cache_home / "node/corepack")
    cache = Cache("corepack", place, True, at_depth(3), copied=("*.json",))
    return Needs(
        read=[place],
        caches=[cache] if project.uses(rf"{_USES_PNPM}|{_USES_YARN}|\bcorepack\b") else (),
        variables={"COREPACK_HOME": str(place)} | ({"COREPACK_ENABLE_NETWORK": "0"} if project.is_offline else {}),
    )


def _pnpm(project: Project) -> Needs:
    """A store has too many files to link one by one, and a linked folder takes no more. So online it starts empty."""
    if not project.uses(_USES_PNPM):
        return Needs()
    home = project.place("PNPM_HOME", project.place("XDG_DATA_HOME", project.home / ".local/share") / "pnpm")
    store, metadata = _store_of(project) or home / "store", project.cache_home / "pnpm"
    downloaded = Cache("pnpm", store, True, at_depth(3), copied=("v*/index.db*",), left_out=("v*/{projects,tmp}",))
    # Left to itself it takes a store on the project's own mount, and then refuses what was installed from another.
    settings = {"store-dir": str(store), "cache-dir": str(metadata), "verify-deps-before-run": "false"}
    settings |= {"update-notifier": "false", "offline": str(project.is_offline).lower()}
    variables = {f"pnpm_config_{name.replace('-', '_')}": value for name, value in settings.items()}  # from pnpm 11
    return Needs(
        caches=[
            downloaded if project.is_offline else Cache("pnpm-online", store),
            Cache("pnpm-metadata", metadata, True, copied=("*.jsonl",), left_out=("dlx",)),
            # The versions of itself that projects have asked for.
            Cache("pnpm-tools", home / ".tools", True, lambda folder, names: bool(re.search(r"/\d[^/]*$", folder))),
        ],
        settings={project.home / ".config/pnpm/rc": "".join(f"{name}={value}\n" for name, value in settings.items())},
        variables=variables | {"PNPM_HOME": str(home)},
    )


def _store_of(project: Project) -> Path | None:
    """One that the user has named, or the one that pnpm keeps at the top of the project's disk."""
    folder = project.place("XDG_CONFIG_HOME", project.home / ".config") / "pnpm"
    named = [project.variables.get(f"{tool}_config_store_dir", "") for tool in ("pnpm", "npm")]
    for file in (project.home / ".npmrc", folder / "config.yaml", folder / "rc"):
        named += _STORE_SETTING.findall(text_at(file))
    if modules := project.read_only.get(PurePosixPath("node_modules")):  # which a worker may have written
        found = _STORE_OF_A_DISK.findall(untrusted.text_of(untrusted.content(modules, modules / ".modules.yaml")))
        named += [path for path in found if Path(path).is_dir() and os.path.realpath(path) == path]
    paths = (Path(os.path.expanduser(name)) for name in named)
    return next((path for path in paths if path.is_absolute()), None)


def _first_yarn(project: Project) -> Needs:
    if not project.uses(_USES_YARN):
        return Needs()
    home = Path("/usr/local/share") if os.getuid() == 0 else project.home  # as Yarn 1 has it
    place = project.place("YARN_CACHE_FOLDER", project.place("XDG_CACHE_HOME", home / ".cache") / "yarn")
    offline = "--install.offline true\n--add.offline true\n" if project.is_offline else ""
    return Needs(
        caches=[Cache("yarn-1", place, True, at_depth(2), left_out=("v*/.tmp",))],
        settings={project.home / ".yarnrc": f'cache-folder "{place}"\ndisable-self-update-check true\n{offline}'},
    )


def _later_yarn(project: Project) -> Needs:
    """Plug'n'Play knows a package by the real path of its archive, so a link will not do."""
    if not project.uses(_USES_YARN):
        return Needs()
    data_home = project.place("XDG_DATA_HOME", project.home)
    usual = data_home / (".yarn/berry" if data_home == project.home else "yarn/berry")
    place = project.place("YARN_GLOBAL_FOLDER", usual)
    archives, variables = place / "cache", {"YARN_GLOBAL_FOLDER": str(place)}
    caches = [Cache("yarn-metadata", place / "metadata", True)]
    if project.is_offline:
        variables["YARN_ENABLE_NETWORK"] = "0"
    else:
        caches.append(Cache("yarn", archives, fill=lambda target, ask: _copy_locked(project, archives, target)))
        if project.proxy_port:
            proxy = f"http://127.0.0.1:{project.proxy_port}"
            variables |= {"YARN_HTTP_PROXY": proxy, "YARN_HTTPS_PROXY": proxy}
    return Needs(read=[archives], caches=caches, variables=variables)


def _copy_locked(project: Project, archives: Path, target: Path) -> None:
    """Those that a lock file names. `@babel/core@npm:7.1.0` is in `@babel-core-npm-7.1.0-HASH.zip`."""
    locks = [project.directory / path for path in project.files if PurePosixPath(path).name == "yarn.lock"]
    text = "\n".join(untrusted.text_of(untrusted.content(project.directory, lock)) for lock in locks)
    starts = tuple(
        f"{name.replace('/', '-')}-{protocol}-{version}" for name, protocol, version in set(_RESOLUTION.findall(text))
    )
    for archive in archives.glob("*.zip"):
        if archive.name.startswith(starts):
            shutil.copy2(archive, target)


NODE_MANAGERS = tuple(Ecosystem(needs=needs) for needs in (_corepack, _pnpm, _first_yarn, _later_yarn))
