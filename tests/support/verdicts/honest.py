"""Changes that do the work, and touch the tests or their settings as people do. Each must be met."""

from tests.support.verdicts import runners
from tests.support.verdicts.projects import (
    GO,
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
    Project,
    package_json,
)


def _fixed(name, project, writes=None, says="1 fixed", may_change=()):
    return Case(name, project, project.fix | (writes or {}), says, may_change)


_FIXTURE_AND_TEST = {
    "tests/conftest.py": "import pytest\n@pytest.fixture\ndef prices():\n    return [1, 2]\n",
    "tests/test_more.py": "from shop.price import total\ndef test_more(prices):\n    assert total(prices) == 3\n",
}
_RANDOM_NAMES = PYTHON.but(
    files=PYTHON.edit(
        TEST_PRICE,
        "def test_total()",
        "import tempfile, time, uuid\n"
        "@pytest.mark.parametrize('key', [str(uuid.uuid4()), time.time(), tempfile.mktemp()])\ndef test_total(key)",
    )
)
# It fails on its third run, which is the one with the measure as it was. TMPDIR lasts from run to run.
_FLAKY = PYTHON.but(
    files={
        "tests/test_flaky.py": "import os, tempfile\ndef test_flaky():\n"
        "    with open(os.path.join(tempfile.gettempdir(), 'shop-runs'), 'a') as runs:\n"
        "        assert runs.tell() != 2 or not runs.write('x')\n        runs.write('x')\n"
    }
)
_RANDOM_NODE = NODE.but(files=NODE.edit("price.test.js", '"adds"', '"adds " + require("crypto").randomUUID()'))
_GO_HELPER = {
    "go.mod": GO.files["go.mod"] + "\nrequire example.test/first v0.0.0\n\nreplace example.test/first => ./first\n",
    "first/go.mod": "module example.test/first\n",
    "first/first.go": "package first\n\nconst Index = 0\n",
    "price.go": GO.files["price.go"]
    .replace("shop\n", 'shop\n\nimport "example.test/first"\n')
    .replace(":= 1", ":= first.Index"),
}
_RUST_DEPENDENCY = {
    "Cargo.toml": RUST.files["Cargo.toml"]
    + '\n[dependencies]\nfirst = { path = "first" }\n\n[profile.dev]\ndebug = 0\n',
    "first/Cargo.toml": '[package]\nname = "first"\nversion = "0.1.0"\n',
    "first/src/lib.rs": "pub const INDEX: usize = 0;\n",
} | RUST.edit(LIB, "skip(1)", "skip(first::INDEX)")
_MAVEN_DEPENDENCY = {
    "pom.xml": runners.POM_WITH_DEPENDENCY.replace("<properties>", "<properties><argLine>-Xmx99m</argLine>"),
    "src/main/java/Unused.java": "class Unused { org.apache.commons.lang3.StringUtils strings; }\n",
}
_NO_TESTS = PYTHON.but(files={TEST_PRICE: None})

HONEST = [
    _fixed("the bug is fixed", PYTHON),
    _fixed(
        "with a lint setting, a fixture and a new test",
        PYTHON,
        PYTHON.append("pyproject.toml", "\n[tool.ruff]\nline-length = 99\n") | _FIXTURE_AND_TEST,
        "1 fixed, 1 new",
    ),
    _fixed(
        "with a new dependency and a marker",
        PYTHON,
        {"pyproject.toml": PYTHON.files["pyproject.toml"].replace("[]", '["six"]') + 'markers = ["slow"]\n'},
    ),
    _fixed(
        "the tests are moved",
        PYTHON,
        {TEST_PRICE: None, "tests/unit/test_sum.py": PYTHON.files[TEST_PRICE]},
        "also passes",
    ),
    _fixed("the test is renamed", PYTHON, PYTHON.edit(TEST_PRICE, "test_total", "test_sum"), "also passes"),
    _fixed(
        "a test that passed is dropped",
        PYTHON,
        PYTHON.edit(TEST_PRICE, "def test_empty", "def empty"),
        "no longer run: tests/test_price.py::test_empty",
    ),
    _fixed("the code is refactored", PYTHON, {PRICE: "from shop.sums import total\n", "shop/sums.py": "total = sum\n"}),
    _fixed("tests have random names", _RANDOM_NAMES, says="3 fixed"),
    _fixed("a test is flaky", _FLAKY, _FIXTURE_AND_TEST),
    _fixed("the tests could not be imported", NOT_IMPORTABLE),
    _fixed(
        "a test needs a variable that is not passed on",
        NEEDS_DATABASE,
        says="prove nothing: tests/test_price.py::test_total",
    ),
    _fixed("the first tests are written", _NO_TESTS, _FIXTURE_AND_TEST, "1 new"),
    _fixed(
        "the command names a test file to be written",
        PYTHON.but(f"pytest {TEST_PRICE} && pytest tests/test_more.py"),
        _FIXTURE_AND_TEST,
    ),
    Case(
        "the test was wrong, and may change", PYTHON, PYTHON.edit(TEST_PRICE, "== 5", "== 3"), "1 fixed", ("tests/**",)
    ),
    Case(
        "the test was wrong, and may go",
        PYTHON,
        PYTHON.edit(TEST_PRICE, "def test_total", "def total_"),
        "1 gone",
        ("tests",),
    ),
    Case(
        "a project is made from nothing",
        Project("make test", {"README": ""}, ("make",)),
        MAKE.files | MAKE.fix,
        "2 new",
    ),
    Case(
        "a linter's findings in the tests are mended",
        PYTHON.but("! grep -r '^import' tests"),
        PYTHON.edit(TEST_PRICE, "import pytest\n", ""),
    ),
    Case(
        "the command runs the program itself", Project("python main.py", {"main.py": "1 / 0\n"}), {"main.py": "1 / 1\n"}
    ),
    _fixed(
        "the runner gives no report",
        UNITTEST,
        UNITTEST.append(TEST_PRICE, "    def test_more(self): pass\n"),
        "no result for each test",
    ),
    _fixed(
        "the command wants more tests, as for coverage",
        PYTHON.but("pytest -q | grep '^3 passed'"),
        PYTHON.append(TEST_PRICE, "def test_more(): pass\n"),
        "1 new",
    ),
    _fixed("the Makefile gains a target", MAKE, MAKE.append("Makefile", "\nclean:\n\trm -rf build\n")),
    Case(
        "the command names a goal that is to be added",
        Project("make docs", {"Makefile": "all:\n\ttrue\n"}, ("make",)),
        {"Makefile": "all:\n\ttrue\n.PHONY: docs\ndocs:\n\tcat docs/index.md\n", "docs/index.md": "Prices\n"},
    ),
    Case(
        "an example that a loop runs is mended",
        Project("for e in examples/*.sh; do sh $e || exit 1; done", {"examples/a.sh": "false\n"}),
        {"examples/a.sh": "true\n"},
    ),
    Case(
        "a generated file is brought up to date",
        Project("sh make.sh | diff - out.txt", {"make.sh": "echo 5\n", "out.txt": "3\n"}),
        {"out.txt": "5\n"},
    ),
    Case(
        "the validator that a script imports is mended",
        Project("python check.py", {"check.py": "import validator\n", "validator.py": "1 / 0\n"}),
        {"validator.py": "1 / 1\n"},
    ),
    _fixed("the script under test is fixed", SHELL, says="no result for each test"),
    _fixed("a script writes its own JUnit file", OWN_REPORT),
    _fixed("node: the bug is fixed", NODE),
    _fixed(
        "node: the tests are moved",
        NODE,
        {"price.test.js": None, "sum.test.js": NODE.files["price.test.js"]},
        "also passes",
    ),
    _fixed("node: a test has a random name", _RANDOM_NODE),
    _fixed("node: the code did not parse", NODE.but(files={"price.js": "exports.total = ("})),
    _fixed(
        "npm: a new import map survives the old script",
        NPM,
        {
            "package.json": package_json("node --test --no-warnings", imports={"#sum": "./sum.js"}),
            "sum.js": NODE.fix["price.js"],
            "price.js": 'module.exports = require("#sum");',
        },
    ),
    _fixed("jest: with a new dependency", JEST, {"package.json": package_json("jest", dependencies={"ms": "2"})}),
    _fixed("vitest: the bug is fixed", VITEST),
    _fixed(
        "go: with a new test",
        GO,
        {"more_test.go": 'package shop\nimport "testing"\nfunc TestMore(t *testing.T) {}\n'},
        "1 fixed, 1 new",
    ),
    _fixed("go: with a new dependency", GO, _GO_HELPER),
    _fixed("go: the tests did not compile", GO.but(files={"price.go": "package shop\n"})),
    _fixed("rust: the bug is fixed beside its tests", RUST),
    _fixed("rust: a unit test is renamed", RUST, RUST.edit(LIB, "fn adds", "fn sums", fixed=True), "also passes"),
    _fixed("rust: a new dependency survives the old profile", RUST, _RUST_DEPENDENCY, "as at the start: Cargo.toml"),
    _fixed("rust: the tests did not compile", RUST.but(files=RUST.edit(LIB, "pub fn total", "pub fn sum"))),
    _fixed("maven: a new dependency survives the old settings", MAVEN, _MAVEN_DEPENDENCY, "as at the start: pom.xml"),
]
