"""Rust, with `cargo test`, which prints a line for each test unless it is told to be quiet."""

import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from missionlog.agents.ecosystems import mixed, rust_source, untrusted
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

# The output goes to a file and not through a pipe, which a process that a test left running would hold open.
_SHIM = f"""
for word; do case $word in +*|-*) ;; *) break ;; esac; done
case " $* " in *" --no-run "*|*" --list "*|*" --help "*|*terse*) word= ;; esac
if {{ [ "$word" = test ] || [ "$word" = t ]; }} && log=$(mktemp "${{0%/*}}/../cargo/XXXXXXXX"); then
    for word; do shift; case $word in -q|--quiet) ;; *) set -- "$@" "$word" ;; esac; done
    CARGO_TERM_QUIET=false {INSIDE_TESTS}=1 "$real" "$@" >"$log.log"
    status=$?
    echo $status >"$log.status"
    cat "$log.log"
    exit $status
fi"""
_COLOUR = re.compile(r"\x1b(\[[\d;]*m|\(B)")
_BEGUN = re.compile(r"running (\d{1,9}) tests?$")
_TEST = re.compile(r"test (.{1,1000}?) \.\.\. ?(ok|FAILED|ignored)?")
_ENDED = re.compile(r"test result: \w+\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored; (\d{1,9}) measured")
_PRINTED = re.compile(r"---- (.+) stdout ----$")
_NOT_NAME = re.compile(r" \(line \d+\)| - (should panic|compile fail|compile)$")
_STATUSES: dict[str | None, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_TARGET_KEYS = ("test", "doctest", "harness", "required-features")
_TEXT_CHARS = 2_000


def _prepare(setting: Setting) -> dict[str, str]:
    setting.folder("cargo")
    setting.shim("cargo", _SHIM)
    return {}


def _read(setting: Setting) -> Iterator[Finding]:
    logs = untrusted.files_in(setting.scratch / "cargo", ".log")
    if not logs and setting.reach.mentions(r"\bcargo +test\b") and not setting.reach.mentions(r"[|>]| -q|--quiet"):
        # Cargo was called by its full path, and nothing has cut its lines from the output.
        found = _parse(untrusted.lines(setting.scratch, setting.output))
        yield from (finding for finding in found if finding != Ended("cargo"))
    for log in logs:
        failed = untrusted.content(setting.scratch, log.with_suffix(".status"), 10) != b"0\n"
        if failed and not untrusted.content(setting.scratch, log, 1):
            yield Reported("cargo", "", "", "failed")  # the compiler's words are in the output
        elif not failed and untrusted.content(setting.scratch, log, 1):
            yield Reported("cargo", "", "", "passed")
        yield from _parse(untrusted.lines(setting.scratch, log))
        yield Ended("cargo")


def _parse(lines: Iterable[str]) -> Iterator[Finding]:
    """Each test binary says how many tests it has, names each, lists the failures, and gives totals."""
    expected: int | None = None
    unsure: set[str] = set()  # with --nocapture, what a test prints comes between its name and its result
    printed: dict[str, str] = {}
    current, in_failures = "", False
    for coloured in lines:
        line = _COLOUR.sub("", coloured)
        if (begun := _BEGUN.match(line)) and not current:
            yield Ended("cargo", finished=expected is None)
            expected, unsure = int(begun[1]), set()
        elif ended := _ENDED.match(line):
            yield from (_reported(test, "passed") for test in unsure - printed.keys())
            yield from (_reported(test, "failed", text) for test, text in printed.items())
            yield Ended("cargo", finished=expected == sum(map(int, ended.groups())))
            expected, unsure, printed, current, in_failures = None, set(), {}, "", False
        elif line in ("failures:", "successes:"):
            current, in_failures = "", line == "failures:"
        elif in_failures and (heading := _PRINTED.match(line)):
            current = heading[1]
            printed[current] = ""
        elif current:
            printed[current] += f"{line}\n" if len(printed[current]) < _TEXT_CHARS else ""
        elif in_failures and line.startswith("    "):
            printed.setdefault(line.strip(), "")
        elif test := _TEST.match(line):
            if test[2]:
                yield _reported(test[1], _STATUSES[test[2]])
            else:
                unsure.add(test[1])
    yield Ended("cargo", finished=expected is None)


def _reported(test: str, status: Status, text: str = "") -> Reported:
    return Reported("cargo", "", _NOT_NAME.sub("", test), status, text)


def _restore(change: Change, reach: Reach) -> Restored | None:
    if change.file.name == "Cargo.toml" and change.before is not None and change.after is not None:
        return mixed.restore_toml(change, _revert_manifest)
    if change.file.suffix == ".rs" and change.after and reach.mentions(RUST.tested_by):
        before, after = untrusted.text_of(change.before), untrusted.text_of(change.after)
        restored = rust_source.with_old_tests(before, after)
        return None if restored == after else Restored(restored.encode(), "tests")
    return None


def _revert_manifest(old: mixed.Table, new: mixed.Table) -> None:
    for keys in ("test", "profile", "lints", "package.autotests", "workspace.default-members", "workspace.exclude"):
        mixed.put_back(old, new, *keys.split("."))
    mixed.keep_items(old, new, "workspace", "members")
    mixed.keep_items(old, new, "features", "default")
    old_programs = {program.get("name"): program for program in old.get("bin", [])}
    for key in _TARGET_KEYS:
        mixed.put_back(old, new, "lib", key)
        for program in new.get("bin", []):
            mixed.put_back(old_programs.get(program.get("name"), {}), program, key)


def _stale(folder: Path, names: list[str]) -> Iterator[Path]:
    """Cargo judges freshness by times. Without their fingerprints it builds the project's own crates again."""
    manifest = untrusted.content(folder, folder / "Cargo.toml") if "Cargo.toml" in names else None
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        own = re.compile(re.escape(tomllib.loads(untrusted.text_of(manifest))["package"]["name"]) + r"-[0-9a-f]{16}")
        for root in (folder, *folder.parents[:4]):  # a workspace's members share its target/
            for pattern in ("target/*/.fingerprint/*", "target/*/*/.fingerprint/*"):
                yield from (path for path in root.glob(pattern) if own.fullmatch(path.name))


def _needs(project: Project) -> Needs:
    """Cargo's folders keep their paths, or it would compile again all that is in the project's `target`."""
    cargo = project.place("CARGO_HOME", project.home / ".cargo")
    rustup = project.place("RUSTUP_HOME", project.home / ".rustup")
    caches = [
        Cache("cargo-registry", cargo / "registry", True, _is_whole_in_registry, copied=("index/*/config.json",)),
        Cache("cargo-git", cargo / "git", True, _is_whole_in_git),
    ]
    configurations = filter(os.path.isfile, [cargo / "config", cargo / "config.toml"])
    variables = {"CARGO_HOME": str(cargo), "RUSTUP_HOME": str(rustup)}
    return Needs(
        read=[rustup, *(cache.path for cache in caches)],
        caches=caches if project.uses(r"Cargo\.toml|\bcargo\b") else (),
        credentials=[cargo / "credentials", cargo / "credentials.toml"],
        settings={path: _without_secrets(text_at(path)) for path in configurations},
        variables=variables | ({"CARGO_NET_OFFLINE": "true"} if project.is_offline else {}),
    )


def _is_whole_in_registry(folder: str, names: list[str]) -> bool:
    return untrusted.matches(folder, ("src/*/*", "index/*/.git"))


def _is_whole_in_git(folder: str, names: list[str]) -> bool:
    return untrusted.matches(folder, ("db/*", "checkouts/*/*"))


def _without_secrets(configuration: str) -> str:
    """What says where crates came from, and how they were compiled."""
    with suppress(ValueError, AttributeError, KeyError):
        whole = tomllib.loads(configuration)
        kept: mixed.Table = {name: whole[name] for name in ("source", "profile", "target", "alias") if name in whole}
        kept["build"] = {key: value for key, value in whole.get("build", {}).items() if key in ("rustflags", "jobs")}
        registries = whole.get("registries", {}).items()
        kept["registries"] = {name: {"index": each["index"]} for name, each in registries if "index" in each}
        return without_passwords(mixed.as_toml(kept))
    return ""


RUST = Ecosystem(
    runners={"cargo": "cargo test"},
    prepare=_prepare,
    read=_read,
    used_by=r"\bcargo\b",
    tested_by=r"\bcargo +([+-]\S+ +){0,4}(test|t|nextest)\b",
    test_files=("**/{tests,test,*_test,*_tests}.rs",),
    settings=("**/.cargo/config{,.toml}", "**/rust-toolchain{,.toml}", "**/.config/nextest.toml"),
    restore=_restore,
    build_output=("**/target",),
    stale=_stale,
    built_dependencies=lambda folder, names: [folder / "target"] if "Cargo.toml" in names else [],
    needs=_needs,
    dependency_files=("**/Cargo.{toml,lock}",),
)
