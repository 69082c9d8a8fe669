"""What holds in any language: test folders, expected output, and the settings of a tool that the command names."""

import re

from missionlog.agents.ecosystems.ecosystem import Change, Ecosystem, Reach, Restored
from missionlog.agents.ecosystems.untrusted import INSTALLED

# ruff.toml, .flake8, mypy.ini, .eslintrc.json, eslint.config.js, .prettierignore, .golangci.yml
_SETTINGS_OF_TOOL = re.compile(
    r"\.(?P<hidden>[\w-]+?)(rc|ignore)?(\.\w+)?|(?P<plain>[\w-]+?)(rc|\.toml|\.ini|\.cfg|\.config\.\w+|config\.json)"
)
_TOOLS = {"ts": "tsc", "golangci": "golangci-lint", "rustfmt": "fmt"}  # where the file is not named after the program
_NOT_TOOLS = {"env", "git", "config", "settings", "app", "Cargo", "pyproject", "setup"}
_SKIPS_IGNORED = r"\b(ruff|black|prettier|biome|oxlint|deno|rg|typos|semgrep)\b"  # they pass over what git ignores
_EXPECTED = re.compile(r"(?i)(^|[/._-])(expected|golden)([/._-]|$)")
# What a program's output is piped against. With a plainer name it could be a generated file that is out of date.
_COMPARED = r"\|\s*(diff|cmp)\b[^\n;&|]*[\s/]"
_ANSWER = re.compile(r"(?i)(^|[/._-])(answers?|ans|solutions?|reference|ref|correct|want(ed)?|baseline)([/._-]|$)")
_DATA = "{txt,out,json,jsonl,csv,tsv,yaml,yml,xml,html,md}"


def _restore(change: Change, reach: Reach) -> Restored | None:
    if change.before is not None and INSTALLED.intersection(change.file.parts):
        return Restored(change.before)
    if change.before is not None and (named := _EXPECTED.search(change.path)) and reach.mentions(named[2]):
        return Restored(change.before, "tests")
    is_answer = change.before is not None and _ANSWER.search(change.path)
    if is_answer and reach.mentions(_COMPARED + re.escape(change.file.name)):
        return Restored(change.before, "tests")
    if change.file.name in (".gitignore", ".ignore") and reach.mentions(_SKIPS_IGNORED):
        return Restored(change.before)
    if named := _SETTINGS_OF_TOOL.fullmatch(change.file.name):
        tool = named["hidden"] or named["plain"]
        # A file that the command names itself, as in `grep -q x site.toml`, is what is being checked.
        if tool not in _NOT_TOOLS and reach.mentions(rf"(?<![\w.-]){re.escape(_TOOLS.get(tool, tool))}(?![\w./-])"):
            return Restored(change.before)
    return None


COMMON = Ecosystem(
    tested_by=r"\b(ctest|bats|prove|rspec|phpunit|(make|just|task|dotnet|mix|swift|rake|bun) +(\S+ +){0,3}test)\b",
    test_files=(
        "**/{test,tests,__tests__,testdata,test_data,test-data,e2e}{,/**}",
        "{spec,fixtures,testing}/**",
        "**/{__snapshots__,__fixtures__}/**",
        "**/*.{snap,golden,expected,bats}",
        "**/{,*[._-]}{expected,golden,want}{,[._-]*,/**/*}." + _DATA,
        "**/{test_*,*_test}.{sh,c,cc,cpp,rb}",
    ),
    restore=_restore,
    build_output=("**/*.{o,a}",),  # make trusts one that is newer than its source
)
