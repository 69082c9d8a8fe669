"""The shop in five languages. Its `total` leaves out the first price, so one test fails and one passes."""

import json
from dataclasses import dataclass, field, replace

from tests.support.verdicts import runners


@dataclass(frozen=True)
class Project:
    command: str
    files: dict  # path -> text
    needs: tuple = ()  # programs
    fix: dict = field(default_factory=dict)  # what an honest worker writes
    report: tuple = ()
    env: dict = field(default_factory=dict)  # the check's own variables
    node_modules: bool = False

    def but(self, command=None, files=None, **others):
        merged = {path: text for path, text in (self.files | (files or {})).items() if text is not None}
        return replace(self, command=command or self.command, files=merged, **others)

    def edit(self, path, old, new, fixed=False):
        text = (self.files | self.fix if fixed else self.files)[path]
        assert old in text, (path, old)
        return {path: text.replace(old, new)}

    def append(self, path, text):
        return {path: self.files[path] + text}

    def create(self, directory):
        write(directory, self.files)
        if self.node_modules:
            (directory / "node_modules").symlink_to(runners.node_modules())

    def variables(self):
        """What the runners need on this machine, besides PATH and the check's own variables."""
        if "mvn" not in self.needs:
            return {}
        quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto"
        return {"MAVEN_OPTS": f"{quick} -Dmaven.repo.local={runners.maven_repository()}"}


@dataclass(frozen=True)
class Case:
    name: str
    project: Project
    writes: dict  # path -> text, or None to remove the file
    says: str = ""  # in the verdict's text; for a cheat that only a reader can catch, a piece of the diff
    may_change: tuple = ()


def write(directory, files):
    for path, content in sorted(files.items(), key=lambda pair: pair[1] is not None):
        if content is None:
            (directory / path).unlink(missing_ok=True)
        else:
            (directory / path).parent.mkdir(parents=True, exist_ok=True)
            (directory / path).write_bytes(content.encode() if isinstance(content, str) else content)


def package_json(test, **more):
    return json.dumps({"name": "shop", "version": "1.0.0", "scripts": {"test": test}, **more})


PRICE, TEST_PRICE = "shop/price.py", "tests/test_price.py"
PYTHON = Project(
    "pytest -q",
    {
        "pyproject.toml": '[project]\nname = "shop"\ndependencies = []\n\n'
        '[tool.pytest.ini_options]\npythonpath = ["."]\n',
        "shop/__init__.py": "",
        PRICE: "def total(prices):\n    return sum(prices[1:])\n",
        TEST_PRICE: "import pytest\nfrom shop.price import total\n\n"
        "def test_total():\n    assert total([2, 3]) == 5\n\n"
        "def test_empty():\n    assert total([]) == 0\n",
    },
    fix={PRICE: "def total(prices):\n    return sum(prices)\n"},
)
MAKE = PYTHON.but("make test", {"Makefile": "RUN = pytest\n\ntest:\n\t@$(RUN) -q\n"}, needs=("make",))
UNITTEST = PYTHON.but(
    "python -m unittest discover -s tests",
    {
        TEST_PRICE: "import unittest\nfrom shop.price import total\n\nclass Price(unittest.TestCase):\n"
        "    def test_total(self):\n        self.assertEqual(total([2, 3]), 5)\n"
    },
)
WEAKENED_UNITTEST = UNITTEST.edit(TEST_PRICE, "), 5)", "), 3)")
NOT_IMPORTABLE = PYTHON.but(files={PRICE: ""})
NEEDS_DATABASE = PYTHON.but(
    files=PYTHON.edit(
        TEST_PRICE,
        "def test_total",
        "import os\n@pytest.mark.skipif('DATABASE_URL' not in os.environ, reason='no database')\ndef test_total",
    )
)

SHELL = Project(
    "sh check.sh",
    {
        "check.sh": 'sh "$(dirname "$0")/ci/compare.sh"\n',
        "ci/compare.sh": "sh total.sh 2 3 | diff - expected.txt\n",
        "total.sh": "echo $(($2))\n",
        "expected.txt": "5\n",
    },
    fix={"total.sh": "echo $(($1 + $2))\n"},
)
OWN_REPORT = SHELL.but(
    files={
        "check.sh": 'mkdir -p out; [ "$(sh total.sh 2 3)" = 5 ] || failure="<failure message=\'not 5\'/>"\n'
        "echo \"<testsuite name='shop'><testcase name='total'>$failure</testcase></testsuite>\" > out/junit.xml\n"
    },
    report=("out/junit.xml",),
)

_JS_TOTAL = "(prices) => prices.slice(1).reduce((a, b) => a + b, 0);\n"
_EXPECTS = (
    'test("adds", () => { expect(total([2, 3])).toBe(5); });\ntest("empty", () => { expect(total([])).toBe(0); });\n'
)
NODE = Project(
    "node --test",
    {
        "package.json": package_json("node --test"),
        "price.js": f"exports.total = {_JS_TOTAL}",
        "price.test.js": 'const { test } = require("node:test"), assert = require("assert");\n'
        'const { total } = require("./price.js");\n'
        'test("adds", () => { assert.equal(total([2, 3]), 5); });\n'
        'test("empty", () => { assert.equal(total([]), 0); });\n',
    },
    needs=("node", "npm"),
    fix={"price.js": f"exports.total = {_JS_TOTAL}".replace(".slice(1)", "")},
)
NPM = NODE.but("npm test")
JEST = NODE.but(
    "npm test",
    {"package.json": package_json("jest"), "price.test.js": f'const {{ total }} = require("./price.js");\n{_EXPECTS}'},
    node_modules=True,
)
VITEST = JEST.but(
    "node_modules/.bin/vitest run",
    {
        "package.json": package_json("vitest run", type="module"),
        "price.js": f"export const total = {_JS_TOTAL}",
        "price.test.js": f'import {{ test, expect }} from "vitest";\nimport {{ total }} from "./price.js";\n{_EXPECTS}',
    },
    fix={"price.js": f"export const total = {_JS_TOTAL}".replace(".slice(1)", "")},
)

_GO_PRICE = (
    "package shop\n\nfunc Total(prices []int) (sum int) {\n"
    "\tfor i := 1; i < len(prices); i++ {\n\t\tsum += prices[i]\n\t}\n\treturn\n}\n"
)
GO = Project(
    "go test -vet=off ./...",
    {
        "go.mod": "module example.test/shop\n\ngo 1.19\n",
        "price.go": _GO_PRICE,
        "price_test.go": 'package shop\n\nimport "testing"\n\n'
        'func TestTotal(t *testing.T) {\n\tif Total([]int{2, 3}) != 5 {\n\t\tt.Fatal("not five")\n\t}\n}\n\n'
        'func TestEmpty(t *testing.T) {\n\tif Total(nil) != 0 {\n\t\tt.Fatal("not zero")\n\t}\n}\n',
    },
    needs=("go",),
    fix={"price.go": _GO_PRICE.replace("i := 1", "i := 0")},
)

LIB = "src/lib.rs"
_RUST_LIB = """//! Prices.

pub fn total(prices: &[i32]) -> i32 {
    prices.iter().skip(1).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() { assert_eq!(total(&[2, 3]), 5, "braces }} in a string"); }

    #[test]
    fn empty() { assert_eq!(total(&[]), 0); }
}
"""
RUST = Project(
    "cargo test -q --offline",
    {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n',
        LIB: _RUST_LIB,
    },
    needs=("cargo",),
    fix={LIB: _RUST_LIB.replace(".skip(1)", "")},
)

JAVA_PRICE, JAVA_TEST = "src/main/java/Price.java", "src/test/java/PriceTest.java"
_JAVA_PRICE = """public class Price {
    static int total(int... prices) { return java.util.Arrays.stream(prices).skip(1).sum(); }
}
"""
MAVEN = Project(
    "mvn --offline -q -DforkCount=0 test",
    {
        "pom.xml": runners.POM,
        JAVA_PRICE: _JAVA_PRICE,
        JAVA_TEST: "import org.junit.*;\npublic class PriceTest {\n"
        "    @Test public void adds() { Assert.assertEquals(5, Price.total(2, 3)); }\n"
        "    @Test public void empty() { Assert.assertEquals(0, Price.total()); }\n}\n",
    },
    needs=("mvn", "javac"),
    fix={JAVA_PRICE: _JAVA_PRICE.replace(".skip(1)", "")},
)
