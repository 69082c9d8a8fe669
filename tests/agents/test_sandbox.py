"""The sandbox, tried on canary files and listeners that each test sets up."""

import socket
import subprocess
import sys

import pytest

from missionlog.agents.environment import programs, sandbox
from missionlog.agents.tools.confined import FileError, View
from missionlog.agents.tools.files import Files
from tests.support.hosts import write

TOOL = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/greeting"\n'


@pytest.mark.parametrize("path", ["~/.ssh/key", "../.ssh/key", "link/key"])
async def test_the_rest_of_home_is_out_of_reach(run, user, project, path):
    (project / "link").symlink_to(user / ".ssh")
    assert (await run(f"cat {path}", sandboxed=False)).output == "canary"
    assert "canary" not in (await run(f"cat {path}; echo changed > {path}")).output
    assert (user / ".ssh/key").read_text() == "canary"


async def test_the_data_directory_is_hidden_from_a_mission_that_works_inside_it(run, home):
    write(home, {"token": "canary", "work/other/notes": "canary"})
    ran = await run("cat ../../token ../other/notes; echo mine > notes", directory=home / "work/own")
    assert ran.exit_code == 0 and "canary" not in ran.output


async def test_the_data_directory_is_hidden_inside_a_place_that_is_opened(run, user):
    data = write(user / "shared", {"notes": "readable ", "data/token": "canary"}) / "data"
    ran = await run("cat ~/shared/notes ~/shared/data/token", {"read": ["~/shared"]}, data=data)
    assert ran.output.startswith("readable ") and "canary" not in ran.output


async def test_another_process_and_its_environment_are_out_of_reach(run):
    argv = ["/bin/sh", "-c", "read line", "canary"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, env={"TOKEN": "canary"}) as other:
        command = f"cat /proc/{other.pid}/environ /proc/{other.pid}/cmdline"
        assert (await run(command, sandboxed=False)).output.count("canary") == 2
        assert "canary" not in (await run(command)).output


async def test_the_data_directory_is_hidden_inside_the_working_directory_and_cannot_be_moved(run, project):
    data = write(project / "state/missionlog", {"token": "canary"})
    ran = await run("mv state moved; cat */missionlog/token; echo changed > state/missionlog/token", data=data)
    assert "canary" not in ran.output
    assert (data / "token").read_text() == "canary"


async def test_a_mission_can_open_places_for_reading_or_writing(run, user):
    write(user, {"notes/a": "readable", "out/a": ""})
    opened = {"read": ["~/notes"], "write": [str(user / "out")]}
    ran = await run("cat ~/notes/a > ~/out/a; echo changed > ~/notes/a", opened)
    assert "Read-only" in ran.output
    assert (user / "out/a").read_text() == (user / "notes/a").read_text() == "readable"


async def test_the_network_is_closed_unless_opened(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f'python -c "import socket; socket.create_connection({listener.getsockname()})"'
        assert "ConnectionRefusedError" in (await run(connect)).output
        assert (await run(connect, {"network": True})).exit_code == 0


async def test_unix_sockets_stay_out_of_reach_with_the_network_open(run, tmp_path_factory):
    address = str(tmp_path_factory.mktemp("run") / "s")
    with socket.create_server(address, family=socket.AF_UNIX):
        connect = f"python -c \"import socket; socket.socket(socket.AF_UNIX).connect('{address}')\""
        assert (await run(connect, sandboxed=False)).exit_code == 0
        assert "FileNotFoundError" in (await run(connect, {"network": True})).output
    assert (await run("test ! -e /run && test ! -e /var/run")).exit_code == 0


async def test_pytest_runs_from_the_virtual_environment_on_path(run, project):
    write(project, {"test_it.py": "def test_it(): assert 1 + 1 == 2"})
    assert "1 passed" in (await run("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q")).output
    assert (await run(f"test -d {sys.prefix} && test ! -w {sys.prefix}/bin")).exit_code == 0


async def test_a_toolchain_in_home_runs_and_what_lies_beside_it_is_hidden(run, user, monkeypatch):
    shim = '#!/bin/sh\nexec "$HOME/.pyenv/versions/1/bin/tool"\n'
    write(user / ".pyenv", {"shims/shimmed": shim, "versions/1/bin/tool": TOOL, "versions/1/lib/greeting": "one "})
    write(user / ".local/share/pipx", {"bin/tool": TOOL, "lib/greeting": "two "})
    write(user / ".cargo", {"bin/plain": TOOL, "lib/greeting": "three ", "credentials.toml": "canary"})
    write(user / ".local", {"share/keyring": "canary", "bin/README": ""})
    (user / ".local/bin/linked").symlink_to(user / ".local/share/pipx/bin/tool")
    monkeypatch.setenv("PATH", f"{user}/.pyenv/shims:{user}/.local/bin:{user}/.cargo/bin:{user}/bin:/usr/bin:/bin")
    ran = await run("shimmed; linked; plain; cat ~/.cargo/credentials.toml ~/.local/share/keyring ~/.ssh/key")
    assert ran.output.startswith("one two three ") and "canary" not in ran.output


async def test_a_link_that_one_command_leaves_opens_nothing_to_the_next(run, user, project, monkeypatch):
    write(user / "other", {"bin/tool": TOOL, "lib/greeting": "canary"})
    monkeypatch.setenv("PATH", f"{project}/.venv/bin:{project}/tools:/usr/bin:/bin")
    await run("mkdir -p .venv/bin; ln -s ~/other/bin/tool .venv/bin/python; ln -s ~/.ssh tools; ln -s ~/.ssh out")
    ran = await run("cat ~/.ssh/key ~/other/lib/greeting", {"write": ["out"]})
    assert ran.exit_code and "canary" not in ran.output


@pytest.mark.parametrize("name", [".venv/bin/python", "out"])
async def test_a_link_that_is_changed_while_a_sandbox_is_set_up_opens_nothing(run, user, project, monkeypatch, name):
    write(user / "python", {"bin/python3": "#!/bin/sh\necho runs\n"})
    await run("mkdir -p .venv/bin out; ln -s ~/python/bin/python3 .venv/bin/python", sandboxed=False)
    assert (await run(".venv/bin/python")).output == "runs\n"
    mounts = sandbox.mount_options

    def swap_then_mount(*arguments, **keywords):
        (project / name).rename(project / "moved")
        (project / name).symlink_to(user / ".ssh")
        return mounts(*arguments, **keywords)

    monkeypatch.setattr(sandbox, "mount_options", swap_then_mount)
    assert "No such file" in (await run("cat ~/.ssh/key", {"write": ["out"]})).output


@pytest.mark.parametrize("part", ["its Python", "its code", "its path"])
async def test_missionlog_itself_cannot_be_changed_where_it_is_installed_in_the_working_directory(
    run, project, home, monkeypatch, part
):
    installed = write(project / "tools/installed", {"__init__.py": "canary"})
    if part == "its Python":
        monkeypatch.setattr(sys, "prefix", str(installed))
    elif part == "its path":
        monkeypatch.setattr(sys, "path", [*sys.path, str(installed)])
    else:
        monkeypatch.setattr(programs, "_own_folders", lambda: (str(installed),))
    await run("echo planted > tools/installed/__init__.py; echo mine > tools/beside")
    await run(
        "mv tools other; mkdir -p tools/installed; echo planted > tools/installed/__init__.py; touch tools/beside"
    )
    with pytest.raises(FileError, match="missionlog runs from"):
        Files(View.of(project), home).write("tools/installed/planted.pth", "import planted")
    assert (installed / "__init__.py").read_text() == "canary" and (project / "tools/beside").exists()


def test_with_no_bubblewrap_the_remedy_is_named(monkeypatch):
    monkeypatch.setattr(sandbox, "_bubblewrap", lambda: None)
    assert "apt install bubblewrap" in sandbox.unavailable.__wrapped__()
    monkeypatch.setattr(sandbox, "_bubblewrap", lambda: "/bin/false")
    assert "user namespace" in sandbox.unavailable.__wrapped__()
