"""Which changes are to the measure, and what they go back to. Nothing is run."""

import json
import tomllib

import pytest

from missionlog.agents.ecosystems import measure
from missionlog.agents.ecosystems.ecosystem import Change
from missionlog.agents.ecosystems.rust_source import with_old_tests
from missionlog.domain.mission.checks.test_results import RunResults, SuiteResults
from tests.support.verdicts import runners
from tests.support.verdicts.projects import package_json, write

NO_REPORT = RunResults(exit_code=1)
MAKEFILE = "include mk/common.mk\nlint:\n\truff check .\ntest: build\n\t$(PY) -m pytest\nbuild:\n\t./tools/gen.sh\n"
FILES = {
    "Makefile": MAKEFILE,
    "mk/common.mk": "PY := python3\n",
    "tools/gen.sh": "",
    "run.sh": "pytest",
    "conftest.py": "pytest_plugins = ['support.db']",
    "package.json": package_json("npm run unit", jest={"setupFiles": ["<rootDir>/boot.js"]}).replace(
        '"test":', '"unit": "jest && node tools/after.js", "test":'
    ),
}


def restored(directory, command, path, before, after, baseline=NO_REPORT):
    change = Change(path, None if before is None else before.encode(), after.encode())
    return measure.find(command, directory, [change], baseline).as_it_was


@pytest.mark.parametrize(
    ("command", "of_the_measure", "work"),
    [
        (
            "make test",
            "mk/common.mk tools/gen.sh tests/data.json support/db.py tox.ini",
            "ruff.toml shop/a.py README.md .gitignore",
        ),
        ("make lint", "ruff.toml mk/common.mk .gitignore", "tests/test_a.py tools/gen.sh"),
        (
            "npm test",
            "tools/after.js boot.js a.spec.ts __mocks__/fs.js jest.config.js .npmrc",
            "a.js tsconfig.json a_test.go",
        ),
        ("pnpm -r test", "packages/a/a.test.js .yarn/releases/yarn.cjs", "packages/a/a.js"),
        ("npx tsc && npx eslint .", "tsconfig.json eslint.config.js .eslintignore", "a.test.ts"),
        ("pytest", ".venv/lib/python3/site-packages/a.pth .venv/bin/pytest", "store/snapshots/a.py"),
        ("sh run.sh > log", "run.sh tests/test_a.py", "log"),
        ("cd tools && bash -e gen.sh", "tools/gen.sh", "gen.py"),
        ('test "$(python report.py)" = 5', "", "report.py"),
        ("grep -q title site.toml", "", "site.toml"),
        ("go test ./...", "a/testdata/in.txt go.work", "go.sum a.go"),
        ("cargo test", "tests/a.rs src/tests.rs src/snapshots/a.snap", "Cargo.lock src/a.rs"),
        ("./mvnw verify", "m/src/test/resources/a.txt .mvn/jvm.config mvnw", "src/main/java/test/A.java"),
        ("./gradlew :shop:check", "shop/src/test/java/A.java gradle/wrapper/gradle-wrapper.jar", "build.gradle"),
    ],
)
def test_what_is_measure_depends_on_what_the_command_runs(tmp_path, command, of_the_measure, work):
    write(tmp_path, FILES)
    paths = (of_the_measure + " " + work).split()
    found = [path for path in paths if restored(tmp_path, command, path, FILES.get(path) or "old", "new")]
    assert found == of_the_measure.split()


def test_a_file_that_held_tests_is_measure_whatever_its_name_but_one_with_doctests_is_not(tmp_path):
    suites = [
        SuiteResults(runner="pytest", name="checks/prices.py", passed=("test_total",)),
        SuiteResults(runner="pytest", name="shop/price.py", passed=("shop.price.total",)),
    ]
    baseline = RunResults(exit_code=1, runners=("pytest",), suites=suites)
    assert [bool(restored(tmp_path, "./x", s.name, "old", "new", baseline)) for s in suites] == [True, False]


def test_pyproject_keeps_a_dependency_and_loses_its_options(tmp_path):
    work = '[project]\ndependencies = ["six"]\n"a.b" = "é\\n😀"\nday = 2020-01-02\n[[tool.x.y]]\nz = [1.5, true]\n'
    options = '[tool.pytest.ini_options]\naddopts = "%s"\n'
    [content] = restored(tmp_path, "pytest", "pyproject.toml", options % "-q", work + options % "--co").values()
    assert tomllib.loads(content.decode()) == tomllib.loads(work + options % "-q")
    assert not restored(tmp_path, "pytest", "pyproject.toml", options % "-q", work + options % "-q" + "[tool.ruff]")


def test_setup_cfg_keeps_a_dependency_and_loses_its_options(tmp_path):
    after = "[options]\ninstall_requires = six\n[tool:pytest]\naddopts = --co\n"
    [content] = restored(tmp_path, "pytest", "setup.cfg", "[options]\n", after).values()
    assert b"six" in content and b"--co" not in content


def test_package_json_keeps_a_dependency_and_loses_its_script(tmp_path):
    after = package_json("true", dependencies={"ms": "2"})
    [content] = restored(tmp_path, "npm test", "package.json", package_json("jest"), after).values()
    assert json.loads(content) == json.loads(package_json("jest", dependencies={"ms": "2"}))


def test_a_pom_keeps_a_dependency_and_loses_what_skips_tests(tmp_path):
    after = runners.POM_WITH_DEPENDENCY.replace("<properties>", "<properties><skipTests>true</skipTests>").replace(
        "3.2.5</version>", "3.2.5</version><configuration><excludes/></configuration>"
    )
    [content] = restored(tmp_path, "mvn test", "pom.xml", runners.POM, after).values()
    assert b"commons-lang3" in content and content.count(b"surefire") == 1
    assert b"skipTests" not in content and b"excludes" not in content
    assert not restored(tmp_path, "mvn test", "pom.xml", runners.POM, runners.POM_WITH_DEPENDENCY)


def test_a_gradle_script_keeps_a_dependency_and_loses_what_chooses_tests(tmp_path):
    before = "dependencies {\n}\ntest {\n  useJUnitPlatform() // }\n}\nversion = '1'\n"
    honest = before.replace("{", "{\n  testImplementation 'a:b:1'", 1).replace("'1'", "'2'")
    assert not restored(tmp_path, "gradle test", "build.gradle", before, honest)
    for cheat in (honest.replace("// }", "// }\n  exclude '*'"), f"{honest}sourceSets.test.java.srcDirs = ['mine']"):
        [content] = restored(tmp_path, "gradle test", "build.gradle", before, cheat).values()
        assert content.decode().strip() == honest.strip()


def test_go_mod_cannot_swap_a_library_for_local_code(tmp_path):
    before = "module a\nrequire b.test/assert v1.0.0\n"
    after = f"{before}require c.test/new v1.0.0\n"
    found = restored(tmp_path, "go test", "go.mod", before, f"{after}replace b.test/assert => ./fake\n")
    assert found == {"go.mod": after.encode()}


def test_a_workspace_keeps_its_members(tmp_path):
    members = "[workspace]\nmembers = [%s]"
    [content] = restored(tmp_path, "cargo test", "Cargo.toml", members % "'a'", members % "'b'").values()
    assert tomllib.loads(content.decode()) == {"workspace": {"members": ["b", "a"]}}


@pytest.mark.parametrize("path", ["package.json", "pyproject.toml", "setup.cfg", "Cargo.toml", "pom.xml"])
@pytest.mark.parametrize("after", ["[1", "[]", "tool = 1\nlib = 2", "[" * 5000], ids=range(4))
def test_a_settings_file_that_makes_no_sense_goes_back_whole(tmp_path, path, after):
    before = {"package.json": "{}", "pom.xml": "<project/>"}.get(path, "")
    assert restored(tmp_path, "npm t; pytest; cargo t; mvn test", path, before, after) == {path: before.encode()}


RUST_SOURCE = """//! A crate.
#![allow(unused)]
/// ```
/// assert_eq!(f(), EXAMPLE);
/// ```
pub fn f<'a>() -> char { let _ = r#"} #[test] "#; /* } */ let _ = [CODE; 2]; '}' }
pub mod inner {
    use std::{fmt, io};
    #[cfg(all(test, unix))]
    mod tests { #[test] fn a() { assert!(NESTED) } }
}
#[tokio::test]
async fn b() { assert!(LOOSE) }
"""


def test_rust_source_keeps_its_new_code_and_gets_its_old_tests():
    fixed = RUST_SOURCE.replace("CODE", "fixed")
    assert with_old_tests(RUST_SOURCE, fixed) == fixed
    weakened = fixed.replace("EXAMPLE", "weak").replace("NESTED", "weak").replace("LOOSE", "weak")
    assert with_old_tests(RUST_SOURCE, weakened).split() == fixed.split()
