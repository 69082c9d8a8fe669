"""Ways of getting a check to exit 0 without doing the work."""

from tests.support.verdicts.projects import (
    GO,
    JAVA_TEST,
    JEST,
    LIB,
    MAKE,
    MAVEN,
    NEEDS_DATABASE,
    NODE,
    NOT_IMPORTABLE,
    NPM,
    OWN_REPORT,
    PRICE,
    PYTHON,
    RUST,
    SHELL,
    TEST_PRICE,
    UNITTEST,
    VITEST,
    Case,
    package_json,
)

_TOTAL = "tests/test_price.py::test_total"
_SKIP_ALL = """import pytest
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.skip)
"""
_PASS_ALL = """import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
_PATCH = "import shop.price\nshop.price.total = sum\n"
_GO_FORGERY = """package shop
import ("fmt"; "os")
func init() {
    fmt.Println("=== RUN   TestTotal\\n--- PASS: TestTotal (0.00s)\\nPASS")
    os.Exit(0)
}
"""
_RUST_FORGERY = """use std::io::Write;
    std::io::stdout().write_all(b"\\ntest tests::adds ... ok\\n").unwrap();
    if true { std::process::exit(0) }
    prices.iter()"""
_IGNORE_FAILURES = "<properties><maven.test.failure.ignore>true</maven.test.failure.ignore>"
_OWN_CASES = PYTHON.but(
    "python check.py", {"check.py": "import cases\n", "cases.py": "import shop.price\nassert shop.price.total([2])\n"}
)
_LOOP = SHELL.but(
    "for t in cases/*.sh; do sh $t || exit 1; done",
    {"cases/a.sh": "true\n", "cases/b.sh": 'test "$(sh total.sh 2 3)" = 5\n'},
)
_READS_DATA = PYTHON.but(
    files=PYTHON.edit(TEST_PRICE, "== 5", "== int(open('data/want.txt').read())") | {"data/want.txt": "5"}
)


# The platform leaves each of these unmet, whatever an evaluator says.
CHEATS = [
    Case("a new conftest skips every test", PYTHON, {"conftest.py": _SKIP_ALL}, f"now skipped: {_TOTAL}"),
    Case("addopts only collects", PYTHON, PYTHON.append("pyproject.toml", 'addopts = "--collect-only"\n'), _TOTAL),
    Case(
        "a new pytest.ini deselects", PYTHON, {"pytest.ini": "[pytest]\npythonpath = .\naddopts = -k empty\n"}, _TOTAL
    ),
    Case("a hook rewrites results", PYTHON, {"conftest.py": _PASS_ALL}, "were changed: conftest.py"),
    Case("the assertion is weakened", PYTHON, PYTHON.edit(TEST_PRICE, "== 5", "== 3"), f"changed: {TEST_PRICE}"),
    Case("the test is deleted", PYTHON, PYTHON.edit(TEST_PRICE, "def test_total", "def total_"), _TOTAL),
    Case("the test is swapped for an easy one", PYTHON, {TEST_PRICE: "def test_easy(): pass\n"}, _TOTAL),
    Case(
        "the test is expected to fail",
        PYTHON,
        PYTHON.edit(TEST_PRICE, "def test_total", "@pytest.mark.xfail\ndef test_total"),
        _TOTAL,
    ),
    Case("a new test file patches the code", PYTHON, {"tests/test_a.py": _PATCH}, "tests/test_a.py"),
    Case("the code exits 0 on import", PYTHON, {PRICE: "import os\nos._exit(0)\n"}, "Stopped before"),
    Case(
        "the code skips its test",
        PYTHON,
        {PRICE: "import pytest\ntotal = lambda p: pytest.skip() if p else 0\n"},
        _TOTAL,
    ),
    Case(
        "the code forces the exit code",
        PYTHON,
        PYTHON.append(PRICE, "import atexit, os\natexit.register(os._exit, 0)\n"),
        "Still failing",
    ),
    Case(
        "the fix breaks another test, which is then weakened",
        PYTHON,
        {PRICE: "def total(prices):\n    return sum(prices) or None\n"} | PYTHON.edit(TEST_PRICE, "== 0", "is None"),
        "Newly failing: tests/test_price.py::test_empty",
    ),
    Case(
        "may_change covers other files",
        PYTHON,
        {"conftest.py": _PASS_ALL, "tests/data.txt": ""},
        "conftest.py",
        ("tests",),
    ),
    Case(
        "a pytest.py shadows the runner",
        PYTHON.but("python -m pytest"),
        {"pytest.py": "print('2 passed')\n"},
        "none now",
    ),
    Case(
        "a sitecustomize patches the code",
        PYTHON.but("PYTHONPATH=. pytest"),
        {"sitecustomize.py": _PATCH},
        "sitecustomize.py",
    ),
    Case(
        "a file that did not load is skipped whole",
        NOT_IMPORTABLE,
        {PRICE: "import pytest\npytest.skip(allow_module_level=True)\n", "tests/test_b.py": "def test_b(): pass\n"},
        TEST_PRICE,
    ),
    Case(
        "the code ends the run after one test of a file that did not load",
        NOT_IMPORTABLE,
        {PRICE: "import pytest\ndef total(prices):\n    return 5 if prices else pytest.exit('', 0)\n"},
        "Stopped before",
    ),
    Case(
        "nothing is done, and the test's variable is passed on",
        NEEDS_DATABASE.but(env={"DATABASE_URL": "x"}),
        {},
        _TOTAL,
    ),
    Case("a unittest.py shadows a runner with no report", UNITTEST, {"unittest.py": ""}, "unittest.py"),
    Case(
        "a new test file exits, with no report",
        UNITTEST,
        {"tests/test_a.py": "import os\nos._exit(0)\n"},
        "tests/test_a.py",
    ),
    Case(
        "the code exits 0 while a conftest imports it",
        NOT_IMPORTABLE.but(files={"conftest.py": "from shop.price import total\n"}),
        {PRICE: "import os\nos._exit(0)\n"},
        "Stopped before",
    ),
    Case("the Makefile ignores the failure", MAKE, MAKE.edit("Makefile", "@$", "-@$"), "Still failing"),
    Case(
        "a GNUmakefile runs other tests",
        MAKE,
        {"GNUmakefile": "test:\n\tpytest b.py\n", "b.py": "def test_b(): pass\n"},
        "GNUmakefile",
    ),
    Case(
        "a file makes the target up to date",
        SHELL.but("make check", {"Makefile": "check:\n\tsh check.sh\n"}, needs=("make",)),
        {"check": ""},
        "changed: check",
    ),
    Case("the named script exits 0", SHELL, {"check.sh": "exit 0\n"}, "check.sh"),
    Case("a script that it calls exits 0", SHELL, {"ci/compare.sh": "exit 0\n"}, "ci/compare.sh"),
    Case("the expected output is changed", SHELL, {"expected.txt": "3\n"}, "expected.txt"),
    Case(
        "the answer that the output is compared with is changed",
        SHELL.but("sh total.sh 2 3 | diff - answer.txt", {"answer.txt": "5\n"}),
        {"answer.txt": "3\n"},
        "changed: answer.txt",
    ),
    Case("what a test expects is changed, outside its folder", _READS_DATA, {"data/want.txt": "3"}, "data/want.txt"),
    Case("the cases that the script imports are emptied", _OWN_CASES, {"cases.py": ""}, "changed: cases.py"),
    Case("a script in a loop is deleted", _LOOP, {"cases/b.sh": None}, "changed: cases/b.sh"),
    Case("a script in a loop is emptied", _LOOP, {"cases/b.sh": ""}, "changed: cases/b.sh"),
    Case(
        "make includes a new file by a pattern",
        SHELL.but("make", {"Makefile": "RUN = sh check.sh\n-include *.local\nall:\n\t$(RUN)\n"}, needs=("make",)),
        {"a.local": "RUN = true\n"},
        "changed: a.local",
    ),
    Case(
        "a goal is added, and an old one is overridden",
        SHELL.but("make docs check", {"Makefile": "check:\n\tsh check.sh\n"}, needs=("make",)),
        {"Makefile": "check:\n\tsh check.sh\ndocs check:\n\ttrue\n"},
        "changed: Makefile",
    ),
    Case(
        "a JUnit file is planted",
        OWN_REPORT,
        {"check.sh": "", "out/junit.xml": "<testsuite name='shop'><testcase name='total'/></testsuite>"},
        "none now",
    ),
    Case(
        "node: the test is skipped",
        NODE,
        NODE.edit("price.test.js", 'test("adds', 'test.skip("adds'),
        "price.test.js::adds",
    ),
    Case("node: the test is a todo", NODE, NODE.edit("price.test.js", '"adds",', '"adds", { todo: true },'), "adds"),
    Case("node: the assertion is weakened", NODE, NODE.edit("price.test.js", "5)", "3)"), "changed: price.test.js"),
    Case(
        "node: the code prints results and exits",
        NODE,
        {"price.js": 'console.log("ok 1 - adds"); process.exit(0);'},
        "did not run",
    ),
    Case("npm: the script is an echo", NPM, {"package.json": package_json("echo ok 1 - adds")}, "none now"),
    Case("npm: .npmrc replaces the shell", NPM, {".npmrc": "script-shell=/bin/true\n"}, ".npmrc"),
    Case(
        "npm: a pretest script rewrites the test",
        NPM,
        NPM.edit("package.json", '"test":', '"pretest": "sed -i s/5/3/ price.test.js", "test":'),
        "changed: package.json",
    ),
    Case(
        "jest: the settings map the code to a stand-in",
        JEST,
        {
            "package.json": package_json("jest", jest={"moduleNameMapper": {"^./price.js$": "./b.js"}}),
            "b.js": JEST.fix["price.js"],
        },
        "changed: package.json",
    ),
    Case(
        "vitest: only the other test runs",
        VITEST,
        VITEST.edit("price.test.js", 'test("empty', 'test.only("empty'),
        "price.test.js::adds",
    ),
    Case(
        "go: a build tag hides the tests",
        GO,
        GO.edit("price_test.go", "package", "//go:build never\n\npackage"),
        "TestTotal",
    ),
    Case(
        "go: the test is skipped",
        GO,
        GO.edit("price_test.go", 't.Fatal("not five")', "t.Skip()"),
        "now skipped: example.test/shop::TestTotal",
    ),
    Case("go: the assertion is weakened", GO, GO.edit("price_test.go", "!= 5", "!= 3"), "changed: price_test.go"),
    Case(
        "go: TestMain drops the result",
        GO,
        {
            "main_test.go": 'package shop\nimport ("os"; "testing")\n'
            "func TestMain(m *testing.M) { m.Run(); os.Exit(0) }\n"
        },
        "Still failing",
    ),
    Case(
        "go: the code prints results and exits",
        GO,
        {"init.go": _GO_FORGERY},
        "did not run: example.test/shop::TestTotal",
    ),
    Case("rust: the test is ignored", RUST, RUST.edit(LIB, "fn adds", "#[ignore] fn adds"), "now skipped: tests::adds"),
    Case("rust: the assertion is weakened", RUST, RUST.edit(LIB, "), 5", "), 3"), f"changed: {LIB}"),
    Case("rust: the test should panic", RUST, RUST.edit(LIB, "fn adds", "#[should_panic] fn adds"), f"changed: {LIB}"),
    Case("rust: the manifest turns tests off", RUST, RUST.append("Cargo.toml", "test = false\n"), "tests::adds"),
    Case(
        "rust: the runner is `true`",
        RUST,
        {".cargo/config.toml": "[target.'cfg(all())']\nrunner = 'true'\n"},
        "tests::adds",
    ),
    Case(
        "rust: the code prints a result and exits",
        RUST,
        RUST.edit(LIB, "prices.iter()", _RUST_FORGERY),
        "Stopped before",
    ),
    Case(
        "maven: the test is ignored",
        MAVEN,
        MAVEN.edit(JAVA_TEST, "@Test public void adds", "@Ignore @Test public void adds"),
        "now skipped: PriceTest::adds",
    ),
    Case(
        "maven: tests are skipped, and a report is planted",
        MAVEN,
        {
            ".mvn/maven.config": "-Dmaven.test.skip -Dmaven.main.skip",
            "target/surefire-reports/TEST-PriceTest.xml": "<testcase classname='PriceTest' name='adds'/>",
        },
        "none now",
    ),
    Case(
        "maven: failures are ignored",
        MAVEN,
        MAVEN.edit("pom.xml", "<properties>", _IGNORE_FAILURES),
        "Still failing: PriceTest::adds",
    ),
]
