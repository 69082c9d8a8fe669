"""What Gradle needs in a sandbox, and the measure in its scripts. Its tests and their reports are in `java.py`."""

import re
from pathlib import Path

from missionlog.agents.ecosystems import untrusted
from missionlog.agents.ecosystems.ecosystem import Change, Ecosystem, Reach, Restored
from missionlog.agents.ecosystems.needs import DOWNLOADED, Cache, Needs, Project, at_depth, text_at

_USED_BY = r"\bgradlew?\b"
_WHICH_JAVA = re.compile(r"(?m)^(org\.gradle\.java\.(?:home|installations\.paths)) *= *(.*\S)")
_TEXT_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|//.*""")
_DECIDES_TESTS = re.compile(
    r"\b(?:test|check)|Test|(?i:jacoco|junit|spotbugs|pmd)|sourceSets|onlyIf|taskGraph|startParameter|\benabled\b|\bfrom\b"
)
_DECLARES = re.compile(r"\s*(?:dependencies|plugins|buildscript|repositories|import|include)\b")


def _restore(change: Change, reach: Reach) -> Restored | None:
    """A script is a program, so this goes by words: each statement at its top that speaks of tests goes back."""
    if not change.path.endswith((".gradle", ".gradle.kts")) or change.before is None or change.after is None:
        return None
    old, new = (_statements(untrusted.text_of(script)) for script in (change.before, change.after))
    was, now = (list(filter(_decides_tests, statements)) for statements in (old, new))
    if was == now:
        return None
    lost = (statement for statement in was if statement not in now)
    kept = [next(lost, "") if statement in now and statement not in was else statement for statement in new]
    return Restored("\n".join([*kept, *lost, ""]).encode())


def _statements(script: str) -> list[str]:
    statements: list[list[str]] = []
    depth = 0
    for line in script.splitlines():
        if depth <= 0:
            statements.append([])
        statements[-1].append(line)
        code = _TEXT_OR_COMMENT.sub("", line)
        depth += sum(map(code.count, "{([")) - sum(map(code.count, "})]"))
    return ["\n".join(lines) for lines in statements]


def _decides_tests(statement: str) -> bool:
    return bool(_DECIDES_TESTS.search(statement)) and not _DECLARES.match(statement)


def _needs(project: Project) -> Needs:
    """Gradle can resolve from a second cache that it only reads. The rest of its home holds passwords."""
    if not project.uses(_USED_BY):
        return Needs()
    home = project.place("GRADLE_USER_HOME", project.home / ".gradle")
    modules = home / "caches/modules-2"
    properties = dict(_WHICH_JAVA.findall(text_at(home / "gradle.properties")))
    javas = [Path(path.strip()) for paths in properties.values() for path in paths.split(",")]
    for scheme in ("http", "https") if project.proxy_port else ():
        properties[f"systemProp.{scheme}.proxyHost"] = "127.0.0.1"
        properties[f"systemProp.{scheme}.proxyPort"] = str(project.proxy_port)
    settings = {home / "gradle.properties": "".join(f"{name}={value}\n" for name, value in properties.items())}
    if project.is_offline:
        settings[home / "init.d/offline.gradle"] = "gradle.startParameter.offline = true\n"
    variables = {"GRADLE_USER_HOME": str(home)}
    if modules.is_dir():
        variables["GRADLE_RO_DEP_CACHE"] = str(DOWNLOADED / "gradle")
    return Needs(
        read=[java for java in javas if java.is_absolute() and (java / "bin/java").exists()],
        read_at={DOWNLOADED / "gradle" / modules.name: modules},
        caches=[
            # A daemon gives up a lock when it is asked over loopback, which no two sandboxes share.
            Cache("gradle", home / "caches", is_exclusive=True),
            Cache("gradle-wrapper", home / "wrapper/dists", True, at_depth(3), left_out=("*/*/*.{lck,part}",)),
            Cache("gradle-jdks", home / "jdks", True, at_depth(1), left_out=("*.{lock,part}",)),
        ],
        credentials=[home / name for name in ("init.d", "init.gradle", "init.gradle.kts", "daemon")],
        settings=settings,
        variables=variables,
    )


GRADLE = Ecosystem(used_by=_USED_BY, restore=_restore, needs=_needs)
