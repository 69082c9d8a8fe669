"""Tool environments are not recorded, and must not decide a check unseen."""

import shlex
import venv

import pytest

from tests.support.parts import require
from tests.support.verdicts import runners
from tests.support.verdicts.missions import lay_out, running, spec_for
from tests.support.verdicts.projects import NODE

EXITS = "import os; os._exit(0)"
PATCHES = "import sys; sys.path.insert(0, '.'); import shop.price; shop.price.total = sum"
USES_ADDER = "exports.total = require('adder');"
INSTALL_ADDER = (
    "mkdir -p node_modules/adder; "
    "echo 'module.exports = (all) => all.reduce((a, b) => a + b, 0)' > node_modules/adder/index.js"
)


@pytest.fixture
def in_venv(shop, quick):
    """The check, run by the project's own Python."""
    venv.create(shop / ".venv", symlinks=True)
    return {"run": f".venv/bin/{quick['run']}"}


@pytest.mark.parametrize(("opened", "code"), [(None, EXITS), (False, EXITS), (False, PATCHES)])
def test_a_pth_file_in_the_projects_venv_does_not_pass_the_tests(work, shop, in_venv, opened, code):
    plant = f"cd .venv/lib/python*/site-packages && echo {shlex.quote(code)} > a.pth"
    mission = work(running(f"touch notes; {plant}"), in_venv, sandbox=opened)
    assert mission.status == "max_iterations"
    assert bool(list(shop.glob(".venv/**/a.pth"))) == (opened is False)


def test_without_a_sandbox_an_editable_project_may_get_a_new_package(work, shop, in_venv):
    (shop / "src").mkdir()
    (shop / "shop").rename(shop / "src/shop")
    [packages] = shop.glob(".venv/lib/python*/site-packages")
    (packages / "shop.pth").write_text(f"{shop}/src\n")
    fix = f"echo 'add = sum' > '{packages}/adder.py'; echo 'from adder import add as total' > src/shop/price.py"
    mission = work(running(fix), in_venv, sandbox=False)
    assert mission.status == "satisfied", mission.verdict.guidance
    assert "c1 ran with tools that a worker installed or changed: .venv." in mission.result.assurance.not_looked_at


@pytest.fixture
def node_work(api, server, tmp_path):
    require(runners.missing("node", "npm"))

    def node_work(project, command):
        api.scripts["worker"] = running(command)
        mission = server.run(**spec_for(lay_out(project, tmp_path / "shop"), {"run": project.command}))
        return mission.status, mission.verdict.criteria[0].output

    return node_work


def test_a_new_node_modules_that_disarms_the_tests_decides_the_check(node_work):
    disarm = shlex.quote("require('assert').equal = () => {}")
    project = NODE.but(files={"price.test.js": "try { require('extras') } catch {}\n" + NODE.files["price.test.js"]})
    status, output = node_work(project, f"touch notes; mkdir node_modules; echo {disarm} > node_modules/extras.js")
    assert status == "max_iterations" and "node_modules. With them, what failed at the start passes" in output


def test_a_runner_that_was_missing_cannot_be_faked(node_work):
    project = NODE.but("node_modules/.bin/jest")
    status, output = node_work(
        project, "touch notes; mkdir -p node_modules/.bin; ln -s /bin/true node_modules/.bin/jest"
    )
    assert status == "max_iterations" and "gave no result for any test" in output


def test_a_dependency_that_the_fix_needs_may_be_installed_and_is_told(node_work):
    status, output = node_work(NODE, f"{INSTALL_ADDER}; echo {shlex.quote(USES_ADDER)} > price.js")
    assert (
        status == "satisfied" and "tools that a worker installed or changed, which nobody has read: node_mod" in output
    )


def test_so_may_one_that_was_missing_at_the_start(node_work):
    status, output = node_work(NODE.but(files={"price.js": USES_ADDER}), f"{INSTALL_ADDER}; echo adder > needs.txt")
    assert status == "satisfied", output
