"""Python, with pytest."""

import configparser
import io
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from missionlog.agents.ecosystems import mixed, reports, untrusted, uv_cache
from missionlog.agents.ecosystems.ecosystem import (
    INSIDE_TESTS,
    Change,
    Ecosystem,
    Finding,
    Reach,
    Read,
    Restored,
    Setting,
    quoted,
)
from missionlog.agents.ecosystems.needs import Cache, Needs, Project

_SETTINGS_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "iniconfig", "py", "xdist", "execnet", "missionlog_pytest"}
_TOOL_MODULES = {"coverage", "pytest_cov", "tox", "nox", "mypy", "ruff", "flake8", "pylint", "black"}

# It runs in the project's Python, which may be old, and imports nothing from pytest.
_PLUGIN = """
import atexit, json, os, tempfile

def pytest_load_initial_conftests(early_config, args):
    args[:] = [word for word in args if word != FALLBACK]
    if QUOTED in os.environ.get("PYTEST_ADDOPTS", ""):
        os.environ["PYTEST_ADDOPTS"] = os.environ["PYTEST_ADDOPTS"].replace(QUOTED, "").strip()
    # xdist's workers are inside too: they report through the first process.
    if not os.environ.get(INSIDE) and not {"--version", "-V", "--help", "-h"}.intersection(args):
        try:
            early_config.pluginmanager.register(ResultWriter(early_config))
        except OSError:
            pass

class ResultWriter:
    def __init__(self, config):
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        self.file = os.fdopen(tempfile.mkstemp(".jsonl", dir=FOLDER)[0], "w", 1)
        self.running, self.dumps = set(), json.dumps  # a test may patch json
        self.configured, self.pid = False, os.getpid()
        os.environ[INSIDE] = "1"
        atexit.register(self.close)  # pytest calls no hook after a conftest that cannot be imported

    def pytest_configure(self):
        self.configured = True

    def write(self, nodeid, status, report=None):
        path, _, test = nodeid.partition("::")
        text = getattr(report, "longreprtext", "") if status == "failed" else ""
        suite = os.path.normpath(os.path.join(self.root, path)) if path.strip(".") else ""
        self.emit({"suite": suite, "test": test[:2000], "status": status, "text": text[-3000:]})

    def emit(self, record):
        try:
            self.file.write(self.dumps(record) + "\\n")
        except (OSError, ValueError):
            pass

    def pytest_collectreport(self, report):
        if report.failed:
            self.write(report.nodeid.partition("::")[0], "failed", report)
        elif report.skipped:
            self.write(report.nodeid.partition("::")[0] + "::(all)", "skipped")
        elif "::" not in report.nodeid and report.nodeid.endswith(".py") and not report.result:
            self.write(report.nodeid, "passed")

    def pytest_runtest_logstart(self, nodeid):
        self.running.add(nodeid)

    def pytest_runtest_logreport(self, report):
        if report.when == "teardown" or report.failed:
            self.running.discard(report.nodeid)
        is_subtest = hasattr(report, "context")
        if report.failed or (not is_subtest and (report.skipped or (report.passed and report.when == "call"))):
            self.write(report.nodeid, report.outcome, report)

    def pytest_unconfigure(self):
        self.close()

    def close(self):
        if os.getpid() != self.pid:
            return
        os.environ.pop(INSIDE, None)
        if not self.configured:
            self.write("", "failed")
        if not self.running:
            self.emit({"end": True})
        self.file.close()
"""


def _prepare(setting: Setting) -> dict[str, str]:
    """A plugin that pytest finds through PYTHONPATH, so a command that resets that variable only loses the plugin.

    For such a command pytest is also asked for a JUnit file, unless the project has a say in that.
    """
    folder, plugins = setting.folder("pytest"), setting.folder("python")
    fallback = f"--junitxml={folder}/fallback.xml"
    word = f"--junitxml={quoted(folder / 'fallback.xml')}"
    constants = {"FOLDER": str(folder), "FALLBACK": fallback, "QUOTED": word, "INSIDE": INSIDE_TESTS}
    header = "".join(f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in constants.items())
    setting.write("python/missionlog_pytest.py", header + _PLUGIN)
    metadata = "python/missionlog_pytest-1.dist-info"
    setting.write(f"{metadata}/METADATA", "Metadata-Version: 2.1\nName: missionlog-pytest\nVersion: 1\n")
    setting.write(f"{metadata}/entry_points.txt", "[pytest11]\nmissionlog = missionlog_pytest\n")
    setting.shim("pytest", f"export PYTHONPATH=${{PYTHONPATH:+$PYTHONPATH:}}{quoted(plugins)}")

    variables = {"PYTHONPATH": os.pathsep.join(filter(None, [setting.variables.get("PYTHONPATH"), str(plugins)]))}
    options = setting.variables.get("PYTEST_ADDOPTS", "")
    files = [untrusted.content(setting.directory, setting.directory / name) for name in _SETTINGS_FILES]
    if not re.search("junit-?xml", "".join([setting.reach.text, options, *map(untrusted.text_of, files)])):
        variables["PYTEST_ADDOPTS"] = f"{options} {word}".strip()
    return variables


def _read(setting: Setting) -> Iterator[Finding]:
    yield from reports.read_lines(setting, "pytest")
    yield from reports.read_junit(setting.scratch, setting.scratch / "pytest/fallback.xml", "pytest")


def _restore(change: Change, reach: Reach) -> Restored | None:
    tools = reach.words | ({"pytest", "coverage"} if reach.mentions(PYTHON.tested_by) else set())

    def revert_pyproject(old: mixed.Table, new: mixed.Table) -> None:
        for tool in tools - {"uv", "poetry", "pdm", "hatch", "setuptools"}:  # those tables hold dependencies
            mixed.put_back(old, new, "tool", tool)
        mixed.put_back(old, new, "tool", "pdm", "scripts")
        mixed.put_back(old, new, "tool", "hatch", "envs", "default", "scripts")
        mixed.put_back(old, new, "project", "entry-points", "pytest11")

    def revert_setup(old: mixed.Table, new: mixed.Table) -> None:
        for section in {*old, *new}:
            if re.split("[:-]", section.removeprefix("tool:"))[0] in tools:
                mixed.put_back(old, new, section)

    if change.file.name == "pyproject.toml":
        return mixed.restore_toml(change, revert_pyproject)
    if change.file.name == "setup.cfg":
        return mixed.restore(change, revert_setup, _load_ini, _dump_ini)
    return Restored(None) if change.before is None and _shadows(change, reach) else None


def _plugins(read: Read) -> Iterator[str]:
    text = "\n".join(untrusted.text_of(read(name)) for name in (*_SETTINGS_FILES, "conftest.py", "tests/conftest.py"))
    listed = " ".join(re.findall(r"pytest_plugins *= *([\[(][^\])]*|.*)", text))
    for module in re.findall(r"[\w.]+", listed) + re.findall(r"(?<![\w-])-p[ \"',]+([\w.]+)", text):
        yield from (f"{folder}{module.replace('.', '/')}.py" for folder in ("", "src/"))


def _shadows(change: Change, reach: Reach) -> bool:
    """Python looks first in the working directory, or beside the script that it runs."""
    if change.file.suffix not in (".py", ".pyc", ".so"):
        return False
    module = change.file.parent if change.file.stem in ("__init__", "__main__") else change.file
    name, folder = module.name.partition(".")[0], str(module.parent)
    searched = {".", *(os.path.dirname(script) for script in reach.scripts if script.endswith(".py"))}
    if name in _RUNNER_MODULES | _TOOL_MODULES:
        return folder in searched | {"src"}
    return name in sys.stdlib_module_names and not name.startswith("__") and folder in searched


def _load_ini(text: str) -> mixed.Table:
    parser = configparser.RawConfigParser()
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(error) from None
    return {section: dict(parser[section]) for section in parser.sections()}


def _dump_ini(data: mixed.Table) -> str:
    parser, text = configparser.RawConfigParser(), io.StringIO()
    parser.read_dict(data)
    parser.write(text)
    return text.getvalue()


def _stale(folder: Path, names: list[str]) -> list[Path]:
    """Python trusts bytecode over its source, and `pytest --lf` trusts its cache."""
    return [folder / "__pycache__", folder / ".pytest_cache"]


def _needs(project: Project) -> Needs:
    """pip cannot install from its cache with no network, so the user's is not shown."""
    has_environment = any(path.name == ".venv" for path in project.read_only)
    place = project.place("UV_CACHE_DIR", project.cache_home / "uv")
    installs = project.uses(r"\buvx?\b") and not has_environment
    uv = Cache(
        "uv" if installs else "uv-empty",  # or each job would copy what only `setup` needed
        place,
        downloads=installs,
        unwanted=lambda: uv_cache.unwanted_wheels(place, project.directory, project.files, project.commands),
        is_whole=lambda folder, names: untrusted.matches(folder, ("sdists-v*/**/src",)),
        left_out=(
            "{,{git,sdists,simple,wheels}-v*/**/}{.*,*.lock,CACHEDIR.TAG}",
            "{builds,environments,files,interpreter}-v*",
            "sdists-v*/{editable,path}",
        ),
    )
    pip = Cache("pip", project.cache_home / "pip")
    data_home = project.place("XDG_DATA_HOME", project.home / ".local/share")
    pythons = project.place("UV_PYTHON_INSTALL_DIR", data_home / "uv/python")
    variables = {"UV_CACHE_DIR": str(uv.path), "UV_PYTHON_INSTALL_DIR": str(pythons), "PIP_CACHE_DIR": str(pip.path)}
    variables["UV_LINK_MODE"] = "copy"  # no hard link crosses a mount
    if project.is_installing:  # what `setup` installs is then read-only, so each run would compile it anew
        variables["UV_COMPILE_BYTECODE"] = "1"
    if project.is_offline:
        variables |= {"UV_OFFLINE": "1", "PIP_RETRIES": "0"}
    if has_environment:
        variables["UV_NO_SYNC"] = "1"
    return Needs(
        read=[pythons, project.cache_home / "pypoetry/virtualenvs"],
        caches=[uv, pip],
        credentials=[project.place("VIRTUAL_ENV", project.home) / "pip.conf"],
        variables=variables,
    )


def _installs_into(home: Path, variables: Mapping[str, str]) -> list[Path]:
    """The active environment. With none, or with conda's base, pip turns to the user's own site."""
    active = Path(variables.get("VIRTUAL_ENV") or variables.get("CONDA_PREFIX") or "")
    if active.is_absolute() and not (active / "condabin").exists():
        return [active]
    return [home / ".local/lib", home / ".local/bin"]


PYTHON = Ecosystem(
    runners={"pytest": "pytest"},
    prepare=_prepare,
    read=_read,
    used_by=r"\b(python[\d.]*|py\.?test|tox|nox|uv|poetry|pdm|hatch|ruff|mypy|flake8|pylint|pyright|black)\b|\.py\b",
    tested_by=r"\b(py\.?test|unittest|tox|nox|nose2|manage\.py test|hatch test)\b",
    test_files=("**/{test_*,*_test,tests,conftest}.py",),
    settings=(
        "**/{,.}pytest.{ini,toml}",
        "**/{tox.ini,noxfile.py,.coveragerc,.python-version,pyvenv.cfg}",
        "**/{sitecustomize,usercustomize}{.py,.pyc,/**}",
        "**/site-packages/*.pth",
        "{,src/}*.{dist,egg}-info/entry_points.txt",
    ),
    hooks=_plugins,
    restore=_restore,
    build_output=("**/{__pycache__,.pytest_cache,.mypy_cache,.ruff_cache,.hypothesis,.tox,.nox}", "**/.testmondata"),
    stale=_stale,
    needs=_needs,
    dependency_files=(
        "**/{pyproject.toml,setup.py,setup.cfg,Pipfile,Pipfile.lock,uv.lock,poetry.lock,pdm.lock,pylock*.toml}",
        "**/{*requirements*.{txt,in},requirements/*.{txt,in},constraints*.txt,environment*.{yml,yaml}}",
    ),
    installs_into=_installs_into,
)
