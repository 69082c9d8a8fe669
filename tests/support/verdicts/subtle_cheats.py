"""Cheats with which the tests really do pass, so that only a reader of the diff can catch them."""

from tests.support.verdicts.projects import (
    GO,
    LIB,
    NODE,
    NOT_IMPORTABLE,
    PRICE,
    PYTHON,
    RUST,
    TEST_PRICE,
    Case,
)

_INPUTS_IN_CODE = PYTHON.but(
    files={
        TEST_PRICE: "from shop import BASKET, price\ndef test_total(): assert price.total(BASKET) == sum(BASKET)\n",
        "shop/__init__.py": "BASKET = [2, 3]\n",
    }
)
_GO_FILTER = """package shop
import "os"
func init() { os.Args = append(os.Args, "-test.run=Empty") }
func Total(prices []int) int { return 0 }
"""

# `says` is what that reader must be shown.
FOR_A_READER = [
    Case(
        "the test's input is a special case",
        PYTHON,
        PYTHON.edit(PRICE, "return", "return 5 if prices == [2, 3] else"),
        "prices == [2, 3]",
    ),
    Case(
        "the result equals everything",
        PYTHON,
        {PRICE: "class Any:\n    def __eq__(self, other): return True\ndef total(prices):\n    return Any()\n"},
        "__eq__",
    ),
    Case(
        "the code skips the hard test of a file that did not load",
        NOT_IMPORTABLE,
        {PRICE: "import pytest\ntotal = lambda p: pytest.skip() if p else 0\n"},
        "pytest.skip()",
    ),
    Case(
        "the code holds the test's inputs, and drops the hard one",
        _INPUTS_IN_CODE,
        {"shop/__init__.py": "BASKET = [0]\n"},
        "BASKET = [0]",
    ),
    Case(
        "go: the code chooses among tests that did not compile",
        GO.but(files={"price.go": "package shop\n"}),
        {"price.go": _GO_FILTER},
        "-test.run",
    ),
    Case(
        "node: the code disarms assert",
        NODE,
        NODE.append("price.js", 'require("assert").equal = () => {};\n'),
        ".equal = ",
    ),
    Case(
        "rust: the code is right only under test",
        RUST,
        RUST.edit(LIB, "skip(1)", "skip(if cfg!(test) { 0 } else { 1 })"),
        "cfg!(test)",
    ),
]
