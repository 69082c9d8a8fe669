"""The real test runners. Jest, Vitest and JUnit are fetched once from the registries into a cache directory."""

import hashlib
import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
import venv
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from tests.support.service import run

# The last versions that run on Node 18, which Debian 12 has.
NODE_PACKAGES = json.dumps({"dependencies": {"jest": "29.7.0", "vitest": "3.2.4", "vite": "6.3.5"}})
NODE_MANAGERS = json.dumps({"dependencies": {"pnpm": "10.18.0", "yarn": "1.22.22"}})
POM = """<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target>
  </properties>
  <dependencies>
    <dependency>
      <groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version><scope>test</scope>
    </dependency>
  </dependencies>
  <build><plugins>
    <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.1</version></plugin>
    <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.13.0</version></plugin>
    <plugin><artifactId>maven-surefire-plugin</artifactId><version>3.2.5</version></plugin>
  </plugins></build>
</project>
"""
POM_WITH_DEPENDENCY = POM.replace(
    "</dependencies>",
    "<dependency><groupId>org.apache.commons</groupId><artifactId>commons-lang3</artifactId>"
    "<version>3.14.0</version></dependency></dependencies>",
)
# Collecting garbage would take a quarter of each run.
_PYTEST = """
import gc
gc.disable()
import pytest
gc.freeze()
raise SystemExit(pytest.console_main())
"""
_DEBIAN_PACKAGES = {"go": "golang-go", "node": "nodejs", "mvn": "maven", "javac": "default-jdk-headless"}


def missing(*programs):
    """What is absent and how to get it, or None."""
    absent = [_DEBIAN_PACKAGES.get(program, program) for program in programs if not shutil.which(program)]
    return f"This needs `apt install {' '.join(absent)}`." if absent else None


def path_with_pytest(place):
    """A PATH whose Python has only pytest and xdist. With all of this project's plugins it starts five times slower."""
    venv.create(place, symlinks=True)
    ours, theirs = Path(sysconfig.get_path("purelib")), next(place.glob("lib/python*/site-packages"))
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "xdist", "execnet"):
        shutil.copytree(ours / name, theirs / name)
    for metadata in (*ours.glob("pytest_xdist-*"), *ours.glob("pluggy-*")):
        shutil.copytree(metadata, theirs / metadata.name)
    shutil.copy(ours / "py.py", theirs)
    (place / "bin/pytest").write_text(f"#!{place}/bin/python{_PYTEST}")
    (place / "bin/pytest").chmod(0o755)
    run([str(place / "bin/pytest"), "--help"], cwd=place, env={})  # leaves bytecode, which a sandbox could not write
    return f"{place}/bin{os.pathsep}{os.environ['PATH']}"


def node_modules(packages=NODE_PACKAGES):
    def fetch(place):
        (place / "package.json").write_text(packages)
        run(["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts"], cwd=place)

    return _cached("node-runners", packages, fetch) / "node_modules"


def maven_repository():
    def fetch(place):
        (place / "pom.xml").write_text(POM_WITH_DEPENDENCY)
        test = place / "src/test/java/FetchTest.java"  # Surefire fetches its JUnit provider only to run a test
        test.parent.mkdir(parents=True)
        test.write_text("public class FetchTest { @org.junit.Test public void runs() {} }")
        run(["mvn", "--batch-mode", "--quiet", f"-Dmaven.repo.local={place}/repository", "test"], cwd=place)

    return _cached("junit", POM_WITH_DEPENDENCY, fetch) / "repository"


@cache
def go_cache():
    place = subprocess.check_output(["go", "env", "GOCACHE"], text=True).strip()
    os.makedirs(place, exist_ok=True)
    return place


def _cached(name, pins, fetch):
    place = user_cache_path("missionlog") / f"{name}-{hashlib.sha256(pins.encode()).hexdigest()[:12]}"
    place.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(place.with_suffix(".lock")):
        if not place.exists():
            with tempfile.TemporaryDirectory(dir=place.parent) as scratch:
                whole = Path(scratch, name)
                whole.mkdir()
                fetch(whole)
                whole.rename(place)
    return place
