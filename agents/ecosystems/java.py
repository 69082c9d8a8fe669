"""Java, with Maven. Surefire writes a JUnit file for each class unasked, and so does Gradle."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from missionlog.agents.ecosystems import untrusted
from missionlog.agents.ecosystems.ecosystem import Change, Ecosystem, Ended, Finding, Reach, Reported, Restored, Setting
from missionlog.agents.ecosystems.needs import Cache, Needs, Project, text_at, without_passwords

_BUILT = ("classes", "test-classes", "maven-status", "surefire-reports", "failsafe-reports")
_DID_NOT_COMPILE = re.compile(r"\[ERROR\] COMPILATION ERROR|Execution failed for task '\S*:compile\w*Java'")
_COMPILER_ERROR = re.compile(r"\[ERROR\] .*\.java:|/.*\.java:\d+: error")
_DECIDES_TESTS = re.compile(r"(?i)skip|test|surefire|failsafe|jacoco|argLine|groups|ignore|clude|failOn|maven\.ext")
_PLUGINS_OF_THE_MEASURE = re.compile("surefire|failsafe|jacoco|checkstyle|pmd|spotbugs|enforcer|antrun|exec|groovy")


def _read(setting: Setting) -> Iterator[Finding]:
    errors, failed = "", False
    for coloured in untrusted.lines(setting.scratch, setting.output):
        line = re.sub(r"\x1b\[[\d;]*m", "", coloured)
        failed = failed or bool(_DID_NOT_COMPILE.match(line))
        if len(errors) < 1_000 and _COMPILER_ERROR.match(line) and line not in errors:
            errors += f"{line}\n"
    has_tests = (re.search(r"Tests?\.java$", name) for _, names in untrusted.walk(setting.directory) for name in names)
    if failed and setting.reach.mentions(JAVA.tested_by) and any(has_tests):
        yield Reported("junit", "", "", "failed", errors)
        yield Ended("junit")


def _restore(change: Change, reach: Reach) -> Restored | None:
    """Dependencies, new modules and other plugins are work. What chooses, skips or excuses tests goes back."""
    if change.file.name != "pom.xml" or change.before is None or change.after is None:
        return None
    try:
        old, new = _parse(change.before), _parse(change.after)
        written = _canonical(new)
        _revert(old, new)
        if _canonical(new) == written:
            return None
        return Restored(change.before if _canonical(new) == _canonical(old) else ElementTree.tostring(new))
    except (ElementTree.ParseError, ValueError, LookupError, RecursionError):
        return Restored(change.before)


def _revert(old: Element, new: Element) -> None:
    def decides(child: Element) -> bool:
        if child.tag != "plugin":
            return bool(_DECIDES_TESTS.search(child.tag)) and not child.tag.endswith("version")
        settings = [element.tag for element in child.iter()] + [phase.text or "" for phase in child.iter("phase")]
        named = _PLUGINS_OF_THE_MEASURE.search(child.findtext("artifactId", ""))
        return bool(named or re.search(r"(?i)skip|test|none", " ".join(settings)))

    for path in ("properties", "build", "build/plugins", "build/pluginManagement/plugins"):
        _replace(new, path, [child for child in old.findall(f"{path}/*") if decides(child)], decides)
    for path, tag in ((".", "profiles"), (".", "packaging"), ("build", "extensions")):
        _replace(new, path, old.findall(f"{path}/{tag}"), _has_tag(tag))
    present = {module.text for module in new.findall("modules/module")}
    if lost := [module for module in old.findall("modules/module") if module.text not in present]:
        _replace(new, "modules", lost, lambda child: False)


def _has_tag(tag: str) -> Callable[[Element], bool]:
    return lambda child: child.tag == tag


def _replace(project: Element, path: str, old: list[Element], is_replaced: Callable[[Element], bool]) -> None:
    new = [child for child in project.findall(f"{path}/*") if is_replaced(child)]
    if list(map(_canonical, new)) == list(map(_canonical, old)):
        return
    parent = project
    for tag in path.split("/"):
        found = parent.find(tag)
        parent = ElementTree.SubElement(parent, tag) if found is None else found
    names = {child.findtext("artifactId") for child in old} - {None}  # no plugin may be there twice
    parent[:] = [child for child in parent if child not in new and child.findtext("artifactId") not in names] + old


def _parse(pom: bytes) -> Element:
    """Without namespaces, which Maven does not need."""
    if b"<!ENTITY" in pom or b"\0" in pom:
        raise ValueError("entities are not expanded")
    project = ElementTree.fromstring(pom)
    project.attrib.clear()
    for element in project.iter():
        element.tag = element.tag.rpartition("}")[2]
    return project


def _canonical(element: Element) -> str:
    return ElementTree.canonicalize(ElementTree.tostring(element, "unicode"), strip_text=True)


def _stale(folder: Path, names: list[str]) -> list[Path]:
    """Maven runs a class whose source is gone, and trusts one that is newer than its source."""
    if "pom.xml" in names:
        return [folder / "target" / name for name in _BUILT]
    return [folder / "build/test-results"] if "build.gradle" in names or "build.gradle.kts" in names else []


def _needs(project: Project) -> Needs:
    """The user's settings.xml holds passwords, so only its mirrors are shown.

    Maven notes which repository each file came from, and refuses the file without that one. So it gets other notes.
    """
    repository, settings, mirrors = project.home / ".m2/repository", project.home / ".m2/settings.xml", ""
    with suppress(ElementTree.ParseError, ValueError):
        own = _parse(text_at(settings).encode())
        named = own.findtext("localRepository", "")
        repository = project.home / (named.strip().replace("${user.home}", str(project.home)) or repository)
        mirrors = without_passwords("".join(map(_canonical, own.findall("mirrors"))))
    cache = Cache("maven", repository, True, _is_release, copied=("**/{maven-metadata*,*.properties,*.lastUpdated}",))
    offline = "<offline>true</offline>" if project.is_offline else ""
    options = [
        f"-D{name}.trackingFilename=_sandbox" for name in ("aether.enhancedLocalRepository", "aether.lrm.enhanced")
    ]
    if not re.search(r"\s", str(repository)):  # MAVEN_OPTS has no way to quote
        options.append(f"-Dmaven.repo.local={repository}")
    if project.proxy_port:
        for scheme in ("http", "https"):
            options += [f"-D{scheme}.proxyHost=127.0.0.1", f"-D{scheme}.proxyPort={project.proxy_port}"]
        options.append("-Daether.connector.http.useSystemProperties=true")  # Maven 3.9 ignores them otherwise
    java = project.place("JAVA_HOME", Path("/usr"))
    maven = Path(shutil.which("mvn") or "/usr/bin/mvn").resolve().parent.parent
    return Needs(
        read=[repository, project.home / ".m2/wrapper", maven / "boot", maven / "conf/logging", java],
        caches=[cache] if project.uses(r"pom\.xml|\bmvnw?\b") else (),
        settings={settings: f"<settings>{offline}{mirrors}</settings>"},
        variables={"MAVEN_OPTS": " ".join(options)},
    )


def _is_release(folder: str, names: list[str]) -> bool:
    return not folder.endswith("-SNAPSHOT") and any(name.endswith(".jar") for name in names)


JAVA = Ecosystem(
    runners={"junit": "mvn test"},
    read=_read,
    report_files=("**/target/{surefire,failsafe}-reports/TEST-*.xml", "**/build/test-results/**/TEST-*.xml"),
    used_by=r"\b(mvn[wd]?|gradlew?)\b",
    tested_by=r"\b(mvnw?|gradlew?)\b(?!.{0,200}(skipTests|test\.skip)).{0,200}\b(test|verify|package|install)\b"
    r"|\bgradlew?\b.{0,200}[\s:](check|build|\w+Test)(?![\w/.-])",
    test_files=("**/src/{test,it}/**",),
    settings=(
        "**/{.mvn,gradle/wrapper}/**",
        "**/{mvnw,gradlew,junit-platform.properties,testng.xml}",
        "**/META-INF/services/org.junit.*",
    ),
    restore=_restore,
    build_output=("**/target", "**/.gradle"),
    stale=_stale,
    needs=_needs,
    dependency_files=("**/{pom.xml,*.gradle,*.gradle.kts,gradle.lockfile,libs.versions.toml}",),
)
