"""A result for each test, however the runner is called, and whatever the tests leave behind."""

import os
import subprocess
from pathlib import Path

import pytest

from missionlog.agents.ecosystems import recording as recording_module
from missionlog.agents.ecosystems.listed import remove_stale
from missionlog.agents.ecosystems.recording import Recording
from missionlog.agents.environment import sandbox
from missionlog.agents.environment.caches import Provisions
from missionlog.agents.tools.confined import View
from missionlog.domain.mission.spec import Sandbox
from tests.support.parts import require
from tests.support.verdicts import runners
from tests.support.verdicts.projects import GO, JEST, MAVEN, NODE, PYTHON, RUST, TEST_PRICE, VITEST, package_json, write

IN_PYTHON = {f"{TEST_PRICE}::test_total": "failed", f"{TEST_PRICE}::test_empty": "passed"}
IN_NODE = {"price.test.js::adds": "failed", "price.test.js::empty": "passed"}
IN_GO = {"example.test/shop::TestTotal": "failed", "example.test/shop::TestEmpty": "passed"}
IN_RUST = {"tests::adds": "failed", "tests::empty": "passed"}
NESTED = """import subprocess
def test_outer(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert False")
    assert subprocess.run(["pytest"], cwd=tmp_path).returncode == 1
"""
OWN_JUNIT = """import { defineConfig } from "vitest/config";
export default defineConfig({ test: { reporters: [["junit", { outputFile: "own.xml" }]] } });"""
OWN_REPORTER = "module.exports = class { onRunComplete() { require('fs').writeFileSync('own.txt', 'x') } }"

# Each with the exit code that it has when nothing is recorded.
CALLS = [
    (PYTHON.but("pytest --junitxml=own.xml; test -s own.xml"), 0, IN_PYTHON),
    (
        PYTHON.but("pytest; test -s own.xml", PYTHON.append("pyproject.toml", "addopts = '--junitxml=own.xml'")),
        0,
        IN_PYTHON,
    ),
    (PYTHON.but("pytest --version; pytest -k total -p no:junitxml; python -m pytest -k empty"), 0, IN_PYTHON),
    (PYTHON.but("pytest -n 2"), 1, IN_PYTHON),
    (PYTHON.but("cd tests && PYTHONPATH=.. pytest >/dev/null"), 1, IN_PYTHON),
    (
        PYTHON.but("PYTHONPATH=. python -m pytest"),
        1,
        {"tests.test_price::test_total": "failed", "tests.test_price::test_empty": "passed"},
    ),
    (PYTHON.but(files={TEST_PRICE: NESTED}), 0, {f"{TEST_PRICE}::test_outer": "passed"}),
    (PYTHON.but(files={"tests/conftest.py": "import absent"}), 4, {"the tests of pytest": "failed"}),
    (NODE.but("node --test | grep empty"), 0, IN_NODE),
    (NODE.but("node --test --test-reporter=junit | grep '<testcase'"), 0, IN_NODE),
    (NODE.but("node --test --test-reporter tap --test-reporter-destination own.tap; test -s own.tap"), 0, IN_NODE),
    (NODE.but("NODE_OPTIONS=--test-reporter=dot node --test"), 1, IN_NODE),
    (NODE.but("node price.test.js"), 1, IN_NODE),
    (NODE.but("node price.js --test"), 0, {}),
    (
        JEST.but(
            "NODE_OPTIONS= node_modules/.bin/jest; test -s own.txt",
            {
                "package.json": package_json("", jest={"reporters": ["./own.js"]}),
                "own.js": OWN_REPORTER,
                "b.test.js": "(",
            },
        ),
        0,
        IN_NODE | {"b.test.js": "failed"},
    ),
    (
        VITEST.but("npm test; test -s own.xml", {"vitest.config.js": OWN_JUNIT, "b.test.js": "("}),
        0,
        IN_NODE | {"b.test.js": "failed"},
    ),
    (GO.but('go test -vet=off -json ./... | grep -q \'"Action":"fail".*TestTotal\''), 0, IN_GO),
    (GO.but("! go env GOFLAGS | grep exec && ! go test -vet=off | grep -q RUN"), 0, IN_GO),
    (GO.but(files={"other/other.go": "package other\nvar broken int = ''"}), 1, IN_GO),
    (RUST.but("cargo test --offline -- --nocapture --test-threads=1 2>&1 | tail -1"), 0, IN_RUST),
    (RUST.but("PATH=${PATH#*:} cargo test --offline"), 101, IN_RUST),
]


def statuses(results):
    return {str(name): status for name, status in results.statuses().items()}


@pytest.mark.parametrize(("project", "exit_code", "expected"), CALLS, ids=[call[0].command for call in CALLS])
def test_each_test_is_reported_and_the_outcome_is_unchanged(bench, project, exit_code, expected):
    results = bench.run(project)
    assert (results.exit_code, statuses(results), results.cut_short) == (exit_code, expected, ()), results.output


def test_node_s_runner_is_recorded_under_yarn(bench):
    yarn = runners.node_modules(runners.NODE_MANAGERS) / ".bin/yarn"
    assert statuses(bench.run(NODE.but(f"{yarn} --cache-folder .cache test"))) == IN_NODE


def test_four_ecosystems_in_one_makefile_in_a_sandbox(bench):
    require(sandbox.unavailable())
    commands = "".join(f"\t-{project.command}\n" for project in (PYTHON, NODE.but("npm test"), GO, RUST))
    files = NODE.files | GO.files | RUST.files | {"Makefile": f"all:\n{commands}"}
    project = PYTHON.but("make", files, needs=("make", "node", "npm", "go", "cargo"))
    go_cache = subprocess.check_output(["go", "env", "GOCACHE"], text=True).strip()
    os.makedirs(go_cache, exist_ok=True)
    opened = Sandbox(read=(str(bench.place / "python"),), write=(go_cache, str(bench.place / "tmp")))
    data, view = bench.place / "data", View.of(bench.directory)
    results = bench.run(
        project, before_command=lambda: sandbox.confine(view, opened, data, Provisions.none(), [bench.scratch])
    )
    assert statuses(results) == IN_PYTHON | IN_NODE | IN_GO | IN_RUST, results.output


@pytest.mark.parametrize(
    ("project", "words"),
    [
        (PYTHON, "assert 3 == 5"),
        (NODE, "3 == 5"),
        (JEST, "Received: 3"),
        (VITEST, "expected 3"),
        (GO, "not five"),
        (RUST, "left: 3"),
        (MAVEN, "but was:<3>"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_has_its_text(bench, project, words):
    [text] = bench.run_once(project).failures().values()
    assert words in text


@pytest.fixture
def recording(tmp_path):
    write(tmp_path, {"work/stale.xml": '<testcase name="stale"/>', "outside.xml": '<testcase name="outside"/>'})
    (tmp_path / "scratch").mkdir()
    return Recording("true", tmp_path / "work", tmp_path / "scratch", {"PATH": os.defpath}, ["**/*.xml"])


def test_stale_reports_links_and_fifos_are_not_read(recording, tmp_path):
    (tmp_path / "work/link.xml").symlink_to(tmp_path / "outside.xml")
    (tmp_path / "work/up").symlink_to(tmp_path)
    for fifo in (tmp_path / "work/fifo.xml", tmp_path / "scratch/pytest/a.jsonl", recording.output):
        os.mkfifo(fifo)
    assert recording.results(0).suites == ()


@pytest.mark.parametrize(
    "report",
    [
        '<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;">]><testcase name="&c;"/>',
        "<a>" * 10_000,
        '<?xml version="1.0" encoding="unheard-of"?><a/>',
        "<testsuite><testcase",
    ],
    ids=["entities", "depth", "encoding", "cut off"],
)
def test_a_bad_report_counts_as_a_run_that_was_cut_short(recording, tmp_path, report):
    (tmp_path / "work/bad.xml").write_text(report)
    results = recording.results(0)
    assert (results.suites, results.cut_short) == ((), ("junit",))


def test_what_is_kept_is_bounded_masked_and_storable(recording, tmp_path, monkeypatch):
    monkeypatch.setattr(recording_module, "MAX_TESTS", 200)
    line = '{"suite": [], "test": "%d\\ud800 hunter2", "status": "failed", "text": "hunter2' + "x" * 9000 + '"}\n'
    (tmp_path / "scratch/pytest/a.jsonl").write_text("[" * 5000 + "\n1\n" + "".join(line % n for n in range(500)))
    recording.output.write_text("y" * 100_000 + "hunter2")
    results = recording.results(0, lambda text: text.replace("hunter2", "[masked]"))
    stored = results.model_dump_json()
    assert "hunter2" not in stored and len(stored) < 80_000
    assert any("too large" in reason for reason in results.cut_short)


def test_stale_output_is_removed_and_nothing_else(tmp_path):
    stale = ["a/__pycache__/b.pyc", "target/classes/A.class", "target/debug/.fingerprint/shop-0123456789abcdef/lib"]
    kept = [
        "a/b.py",
        "a/target/classes/own",
        "target/debug/.fingerprint/itoa-0123456789abcdef/lib",
        "../outside/classes/A",
    ]
    write(tmp_path / "work", dict.fromkeys([*stale, "pom.xml", "module/pom.xml", *kept], "") | RUST.files)
    (tmp_path / "work/module/target").symlink_to(tmp_path / "outside")
    remove_stale(tmp_path / "work")
    assert [path for path in stale + kept if Path(tmp_path, "work", path).exists()] == kept
    assert not (tmp_path / "work/module/target").exists()
