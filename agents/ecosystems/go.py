"""Go. `go test` is told to start each test binary through a script, which keeps that binary's verbose output."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from missionlog.agents.ecosystems import go_cache, untrusted
from missionlog.agents.ecosystems.ecosystem import (
    INSIDE_TESTS,
    Change,
    Ecosystem,
    Ended,
    Finding,
    Reach,
    Reported,
    Restored,
    Setting,
)
from missionlog.agents.ecosystems.needs import Cache, Needs, Project, text_at, without_passwords
from missionlog.domain.mission.checks.test_results import Status

# GOFLAGS is set for `go test` alone: a Makefile may hand that variable to `go build`, which has no such flags.
# -count=1 turns the cache of results off. The same flags on the command line win.
_SHIM = """
if [ "$1" = test ] || { [ "$1" = -C ] && [ "$3" = test ]; }; then
    MISSIONLOG_GOFLAGS=$("$real" env GOFLAGS 2>/dev/null)
    case "$MISSIONLOG_GOFLAGS $GOOS$GOARCH" in *-exec*|*wasm*) exec "$real" "$@" ;; esac
    true 2>/dev/null >"${0%/*}/../go/called"
    export MISSIONLOG_GOFLAGS GOFLAGS="-count=1 \\"-exec='${0%/*}/../go/run'\\" $MISSIONLOG_GOFLAGS"
fi"""
# The testing package makes the .witness file when it runs, so results that were printed without it are forged.
_RUN = f"""#!/bin/sh
export GOFLAGS="$MISSIONLOG_GOFLAGS" {INSIDE_TESTS}=1
case " $* " in *" -test.list"*|*" -test.fuzz"*|*" -test.bench"*) exec "$@" ;; esac
log=$(mktemp "${{0%/*}}/XXXXXXXX") || exec "$@"
binary=$1; shift
pwd -P >"$log.folder"
"$binary" -test.v=true -test.testlogfile="$log.witness" "$@" >"$log" 2>&1
status=$?
echo $status >"$log.status"
case " $* " in
    *" -test.v=t"*|*" -test.v "*) cat "$log" ;;
    *) grep -a -v -E '^(=== (RUN|PAUSE|CONT|NAME) | *--- (PASS|SKIP): )' "$log" ;;
esac
exit $status
"""
_STARTED = re.compile(r"=== (RUN|CONT|NAME) +(\S+)$")
_RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_NOT_BUILT = re.compile(r"FAIL\s+(\S+) \[(build|setup) failed\]")
_NO_TESTS = re.compile(r"\?\s+(\S+)\s+\[no test files\]")
_STATUSES: dict[str, Status] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_LOCAL_REPLACEMENT = re.compile(r"(?m)^(?:replace)?[ \t]*(\S+)(?: \S+)? => [./].*\n?")
_TEXT_CHARS = 2_000
_SETTINGS_PASSED = ("GOFLAGS", "GOTOOLCHAIN", "GOEXPERIMENT", "CGO_ENABLED")


def _prepare(setting: Setting) -> dict[str, str]:
    if not re.search("['\"]", str(setting.scratch)):  # GOFLAGS has no way to escape a quote
        setting.write("go/run", _RUN)
        setting.shim("go", _SHIM)
    return {}


def _read(setting: Setting) -> Iterator[Finding]:
    for path in untrusted.files_in(setting.scratch / "go", ".folder"):
        yield from _read_package(setting, path.with_suffix(""))
    if not (setting.scratch / "go/called").exists():  # then no later run would be seen to pass either
        return
    errors, unbuilt = "", {}
    for line in untrusted.lines(setting.scratch, setting.output):
        if len(errors) < _TEXT_CHARS and re.match(r"\S+\.go:\d+:\d+: ", line):
            errors += f"{line}\n"
        elif found := _NOT_BUILT.match(line):
            unbuilt[found[1]] = errors
        elif found := _NO_TESTS.match(line):
            yield Reported("go", found[1], "", "passed")
    # A package with no tests is named too, and would never be seen to pass.
    for folder, names in untrusted.walk(setting.real_directory) if unbuilt else ():
        if any(name.endswith("_test.go") for name in names) and (package := _import_path(setting, folder)) in unbuilt:
            yield Reported("go", package, "", "failed", unbuilt[package])


def _read_package(setting: Setting, log: Path) -> Iterator[Finding]:
    def note(suffix: str) -> bytes | None:
        return untrusted.content(setting.scratch, log.with_suffix(suffix), 4096)

    package = _import_path(setting, setting.on_host(Path(untrusted.text_of(note(".folder")).rstrip("\n"))))
    exited_well = note(".status") == b"0\n"
    if exited_well and note(".witness") is None:
        yield Ended("go")
        return
    running: set[str] = set()
    printed: dict[str, str] = defaultdict(str)
    current = ""
    for line in untrusted.lines(setting.scratch, log):
        if started := _STARTED.search(line):
            current = started[2]
            if started[1] == "RUN":
                running.add(current)
        elif result := _RESULT.search(line):
            running.discard(result[2])
            yield Reported("go", package, result[2], _STATUSES[result[1]], printed.pop(result[2], ""))
        elif len(printed[current]) < _TEXT_CHARS and not line.startswith("=== "):
            printed[current] += f"{line.strip()}\n"
    for test in sorted(running):
        yield Reported("go", package, test, "failed", printed[test] or "It began and did not end.")
    if not current:
        yield Reported("go", package, "", "passed" if exited_well else "failed", printed[""])
    yield Ended("go")


def _import_path(setting: Setting, folder: Path) -> str:
    """As `go test` names a package that it could not build."""
    root = setting.real_directory
    for module in (folder, *folder.parents):
        text = untrusted.text_of(untrusted.content(root, module / "go.mod", 2**16))
        if named := re.search(r'(?m)^module\s+"?([^\s"]+)', text):
            return str(Path(named[1], folder.relative_to(module)))
    return str(folder.relative_to(root) if folder.is_relative_to(root) else folder)


def _restore(change: Change, reach: Reach) -> Restored | None:
    """In go.mod all is work, but for putting local code in the place of a module that the tests already used."""
    if change.file.name != "go.mod" or change.before is None or change.after is None:
        return None
    before, after = untrusted.text_of(change.before), untrusted.text_of(change.after)
    swapped = set(before.split()) - set(_LOCAL_REPLACEMENT.findall(before))
    kept = _LOCAL_REPLACEMENT.sub(lambda line: "" if line[1] in swapped else line[0], after)
    return None if kept == after else Restored(kept.encode())


def _needs(project: Project) -> Needs:
    """Go can fetch modules from a module cache as from a proxy. With no network it needs only to read that cache."""
    configuration = project.place("XDG_CONFIG_HOME", project.home / ".config")
    program = Path(shutil.which("go") or "/").resolve()
    files = (program.parent.parent / "go.env", project.place("GOENV", configuration / "go/env"))
    settings = {name: value for file in files for name, value in re.findall(r"(?m)^(\w+)=(.*)", text_at(file))}
    settings |= {name: value for name, value in project.variables.items() if value}
    workspace = Path(settings.get("GOPATH", "").partition(":")[0] or project.home / "go")
    modules = Path(settings.get("GOMODCACHE") or workspace / "pkg/mod").absolute()
    downloads = (modules / "cache/download").as_uri()
    variables = {name: settings[name] for name in _SETTINGS_PASSED if name in settings}
    offline = variables | {"GOMODCACHE": str(modules), "GOPROXY": downloads, "GONOSUMDB": "*"}
    built = project.cache_home / "go-build"
    users = Path(settings.get("GOCACHE") or built).absolute()
    caches = [Cache("go-build", built, fill=partial(go_cache.copy_wanted, project, users, offline))]
    if project.is_offline and modules.is_dir():
        variables = offline
    else:
        caches.append(Cache("go-modules", Path("/.missionlog/go-modules")))
        variables["GOMODCACHE"] = str(caches[-1].path)
        variables["GOPROXY"] = f"{downloads},{without_passwords(settings.get('GOPROXY', 'direct'))}"
        variables["GONOSUMDB"] = settings.get("GONOSUMDB") or settings.get("GOPRIVATE", "")
    return Needs(
        read=[modules],
        caches=caches,
        credentials=[modules / "cache/vcs"],  # clones, whose remotes can hold passwords
        variables=variables | {"GOCACHE": str(caches[0].path)},
    )


GO = Ecosystem(
    runners={"go": "go test"},
    prepare=_prepare,
    read=_read,
    used_by=r"\b(go|gotestsum)\b",
    tested_by=r"\b(go +(-C +\S+ +)?test|gotestsum)\b",
    test_files=("**/*_test.go",),
    settings=("**/go.work",),
    restore=_restore,
    build_output=("**/.cache/go-build",),
    needs=_needs,
    dependency_files=("**/go.{mod,sum,work,work.sum}",),
)
