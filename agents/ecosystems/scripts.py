"""Follows a command through make, npm and scripts, to find what it runs. Nothing is executed."""

import json
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import dropwhile

from missionlog.agents.ecosystems.ecosystem import Change, Reach, Read
from missionlog.agents.ecosystems.untrusted import text_of

MAX_SCRIPT_BYTES = 256 * 2**10
_MAX_FOLLOWED = 300
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # make takes the first that exists
_TASK_FILES = {"just": ("justfile", "Justfile", ".justfile"), "task": ("Taskfile.yml", "Taskfile.yaml")}
_PACKAGE_MANAGERS = {"npm", "yarn", "pnpm", "bun", "npm-run-all", "run-s", "run-p"}
_INTERPRETER = re.compile(r"(ba|da|z)?sh|source|\.|python[\d.]*|node|tsx|ts-node|ruby|perl|php|bats|\$\W?[A-Z_]+\W?")
_BEFORE_PROGRAM = re.compile(
    r"\w+=.*|-.*|[\d.]+[smh]?|[!{]|if|then|else|elif|do|while|until|exec|env|time|timeout|nice|command|xvfb-run"
    r"|uv|poetry|pdm|pipenv|hatch|coverage|run|npx|cross-env"
)
# A rule's targets, the rest of its line, and its recipe, which may hold comments, conditions and blank lines.
_RULE = re.compile(r"(?m)^([^\s:=#][^:=\n]*)::?(?![:=])(.*)((?:\n(?:[\t#].*|(?:ifn?eq|ifn?def|else|endif)\b.*|$))*)")
_OWN_FOLDER = re.compile(r"""\$\(dirname [^)]{1,40}\)|\$\{0%/\*\}""")
_CHECKS = re.compile(r"(?i)test|check|verif|valid|lint|score|grade|eval|bench|smoke|(\b|_)(ci|spec)(\b|_)")
_CALLS_RUNNER = re.compile(rb"\b(pytest|unittest|jest|vitest|mvn|(go|cargo|npm|make) test|node --test)\b")
# Of what a script imports, these are its cases and helpers. A name such as `validator` could be the code under test.
_OF_TESTS = re.compile(
    r"(?i)(^|[/_.-])(test(s|ing|lib|utils?)?|(?<!use[_-])cases|asserts|assertions|harness|fixtures)([/_.-]|$)"
)
_IMPORTED = re.compile(
    r"""(?m)^\s*(?:from|import) +([\w.]+)(?: +import +(\w+))?|(?:require\(|from |import )["'](\.[^"']+)"""
)
_LOOP = re.compile(r"\bfor +(\w+) +in +([^;\n]{1,500})")
_NO_RULE = re.compile(r"No rule to make target [`']([^']+)'\.  Stop")
_PRODUCT = re.compile(r"(^|/)(src|lib)/|(^|/)(main|__main__|app|cli|index|server|manage)\.\w+$")
_OUTPUT_IS_JUDGED = re.compile(r"[^|;&\n]{0,500}(\|\s*(grep|diff|cmp|jq|wc|sort|awk)\b|(?<!2)>\s*[^&/\s])")


def follow(command: str, read: Read) -> Reach:
    follower = _Follower(read)
    with suppress(RecursionError):
        follower.shell(command, ".", ".")
    text = "\n".join(follower.texts)
    return Reach(
        scripts=frozenset(follower.scripts),
        text=text,
        words=frozenset(re.findall(r"[A-Za-z][\w-]*", text)),
        script_globs=tuple(follower.script_globs),
        case_globs=tuple(follower.case_globs),
        make_goals=frozenset(follower.make_goals),
    )


def that_add_a_goal(changes: Sequence[Change], reach: Reach, output_at_start: str) -> set[str]:
    """If make lacked the goal that the command names, to add it is the work: these paths are then no measure.

    Not if make is asked for another goal too, which the added lines could override.
    """
    goal = _NO_RULE.search(output_at_start)
    if not goal or reach.make_goals != {goal[1]}:
        return set()
    makefiles = [change for change in changes if change.file.name in _MAKEFILES or change.file.suffix == ".mk"]
    extended = [
        change
        for change in makefiles
        if change.before and change.after and set(change.before.splitlines()) <= set(change.after.splitlines())
    ]
    return {path for change in extended for path in (change.path, _join(str(change.file.parent), goal[1]))}


class _Follower:
    def __init__(self, read: Read) -> None:
        self._read = cache(read)
        self._seen: set[tuple[str, ...]] = set()
        self.scripts: set[str] = set()
        self.script_globs: set[str] = set()
        self.case_globs: set[str] = set()
        self.make_goals: set[str] = set()
        self.texts: list[str] = []

    def shell(self, text: str, folder: str, own_folder: str) -> None:
        text = re.sub(r"(?m)^[ \t]*#.*", "", text.replace("\\\n", " "))
        self.texts.append(text)
        text = _OWN_FOLDER.sub(lambda _: posixpath.relpath(f"/{own_folder}", f"/{folder}"), text)
        text = re.sub(r"\$[({](\w+)[)}]", r"$\1", text)
        folders = [folder]  # a `cd` may or may not last, so every folder so far is tried
        for piece in re.finditer(r"[^\n;&|()`]+", text):
            words = [word.lstrip("@+") for word in re.sub("[\"']", "", piece[0]).split()]
            words = list(dropwhile(_BEFORE_PROGRAM.fullmatch, [re.sub(r"^-(?=\./)", "", word) for word in words]))
            captured = text.endswith("$(", 0, piece.start()) or bool(_OUTPUT_IS_JUDGED.match(text, piece.start()))
            if len(words) > 1 and words[0] == "cd" and len(folders) < 8:
                folders += dict.fromkeys(_join(place, words[1]) for place in (folder, folders[-1]))
            elif words:
                for place in folders:
                    self._call(words, place, captured)
        for variable, listed in _LOOP.findall(text):
            globs = {_join(place, word) for word in re.sub("[\"']", "", listed).split() for place in folders}
            self._loop(variable, {glob for glob in globs if "*" in glob}, text)

    def _loop(self, variable: str, globs: set[str], text: str) -> None:
        """What a loop goes through may be the work, as examples are. It is measure only if it is named like tests."""
        self.case_globs |= globs
        is_run = re.search(rf'(?:\b(?:do|then|if|{_INTERPRETER.pattern})|[\n;&|!])\s+"?(\./)?\${variable}\b', text)
        if is_run or re.search(r"\b(diff|cmp)\b", text):
            of_tests = {glob for glob in globs if _OF_TESTS.search(glob)}
            self.script_globs |= {f"{glob.rpartition('*')[0]}*" for glob in of_tests}  # a.out goes with a.in

    def _call(self, words: list[str], folder: str, captured: bool) -> None:
        program, arguments = posixpath.basename(words[0]), words[1:]
        if program in ("make", "gmake", "$MAKE"):
            self._make(arguments, folder)
        elif program in _PACKAGE_MANAGERS:
            self._package_scripts(arguments, _join(folder, _option(arguments, "--prefix", "-C", "--cwd") or "."))
        elif program in _TASK_FILES:
            for name in _TASK_FILES[program]:
                self._script(_join(folder, name), folder, captured=False)
        elif _INTERPRETER.fullmatch(program):
            self._interpreter(arguments, folder, captured)
        if "/" in words[0]:
            self._script(_join(folder, words[0]), folder, captured)

    def _interpreter(self, arguments: list[str], folder: str, captured: bool) -> None:
        operands = [word for word in arguments if not word.startswith("-") and word != "pipefail"]
        if preloaded := _option(arguments, "--require", "--import", "-r"):
            self._script(_join(folder, preloaded), folder, captured=False)
        if module := _option(arguments, "-m"):
            if _CHECKS.search(module):  # any other module that is run is the product
                self._script(_join(folder, module.replace(".", "/") + ".py"), folder, captured)
        elif operands and re.fullmatch(r"-[a-z]*c", arguments[0]):
            self._call(operands, folder, captured)
        elif operands:
            self._script(_join(folder, operands[0]), folder, captured)

    def _script(self, path: str, folder: str, captured: bool) -> None:
        """A program whose output is judged by something else, or that is named like the product, is under test."""
        data = self._read(path)
        if data is None or b"\0" in data or not self._is_new(path, folder, str(captured)):
            return
        is_shell = not path.endswith((".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php"))
        is_harness = _CHECKS.search(path) or (is_shell and _CALLS_RUNNER.search(data))
        if not is_harness and (captured or _PRODUCT.search(path)):
            return
        self.scripts.add(path)
        if not is_shell:
            self.texts.append(re.sub(r"""["'], *["']""", " ", text_of(data)))  # ["go", "test"] says `go test`
            self._imports(text_of(data), posixpath.dirname(path) or ".", folder)
        else:
            self.shell(text_of(data), folder, posixpath.dirname(path) or ".")

    def _imports(self, source: str, own_folder: str, folder: str) -> None:
        for module, member, relative in _IMPORTED.findall(source):
            stems = [relative] if relative else [module.lstrip(".").replace(".", "/")]
            stems += [posixpath.join(stems[0], member)] if member else []
            for stem in (stem for stem in stems if _OF_TESTS.search(posixpath.basename(stem))):
                for suffix in ("", ".js", ".ts", ".json") if relative else (".py",):
                    for place in dict.fromkeys([own_folder, folder]):
                        self._script(_join(place, stem + suffix), folder, captured=False)

    def _make(self, arguments: list[str], folder: str) -> None:
        subfolder, named = _option(arguments, "-C", "--directory"), _option(arguments, "-f", "--file")
        folder = _join(folder, subfolder or ".")
        pending = [_join(folder, name) for name in ([named] if named else _MAKEFILES)]
        if not self._is_new("make", folder, *arguments) or all(self._read(path) is None for path in pending):
            return
        text = ""
        files: set[str] = set()
        while pending and len(files) < _MAX_FOLLOWED:
            if (path := pending.pop()) not in files:
                files.add(path)  # also if it is absent: one that is added would be read
                text += (part := text_of(self._read(path)).replace("\\\n", " ")) + "\n"
                included = " ".join(re.findall(r"(?m)^[-s]?include +(.+)", part))
                pending += [_join(folder, name) for name in re.sub(r"\$\(wildcard |\)(?!\S)", "", included).split()]
        self.script_globs |= {path for path in files if "*" in path}
        goals = [word for word in arguments if re.fullmatch(r"[A-Za-z_][\w./-]*", word)]
        goals = [goal for goal in goals if goal not in (subfolder, named)]
        self.make_goals |= set(goals or [""])
        self.scripts |= files | {_join(folder, goal) for goal in goals}  # a file of that name makes a goal "up to date"
        self.shell(_recipes(text, goals), folder, folder)

    def _package_scripts(self, arguments: list[str], folder: str) -> None:
        with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
            scripts = json.loads(self._read(_join(folder, "package.json")) or b"")["scripts"]
            for word in arguments:
                name = "test" if word == "t" else word
                for script in (f"pre{name}", name, f"post{name}"):
                    if script in scripts and self._is_new("npm", folder, script):
                        self.shell(scripts[script], folder, folder)

    def _is_new(self, *key: str) -> bool:
        if key in self._seen or len(self._seen) >= _MAX_FOLLOWED:
            return False
        self._seen.add(key)
        return True


def _recipes(makefile: str, goals: list[str]) -> str:
    """What make runs for the goals. If one of them has no plain rule, it could be any recipe."""
    variables = dict(re.findall(r"(?m)^(?:export +)?(\w+) *[:?]*= *(.*)", makefile))
    for _ in range(3):
        makefile = re.sub(r"\$[({](\w+)[)}]", lambda use: variables.get(use[1], use[0])[:300], makefile)
        makefile = makefile[: 4 * MAX_SCRIPT_BYTES]
    rules: dict[str, tuple[list[str], str]] = {}
    for targets, rest, recipe in _RULE.findall(makefile):
        needs, _, inline = rest.partition(";")
        for target in targets.split():
            old_needs, old_recipe = rules.get(target, ([], ""))
            rules[target] = (old_needs + needs.split(), f"{old_recipe}\n{inline}{recipe}")
    reached = goals or [target for target in rules if not target.startswith(".")][:1]
    if not all(goal in rules for goal in reached):
        reached = list(rules)
    for target in reached:  # it grows as it is read
        if len(reached) < 2_000:
            reached += [need for need in dict.fromkeys(rules[target][0]) if need in rules and need not in reached]
    return "\n".join(rules[target][1] for target in reached).replace("$$", "$")[: 4 * MAX_SCRIPT_BYTES]


def _option(arguments: list[str], *names: str) -> str | None:
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        name, _, value = word.partition("=")
        if name in names:
            return value or following
    return None


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, re.sub(r"^\$\w+/", "", path)))  # "$ROOT/x" is most likely "x"
