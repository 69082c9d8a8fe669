"""Files in forks, exports and purges."""

import json
import os
import subprocess
from base64 import b64decode
from hashlib import sha256
from io import BytesIO
from pathlib import Path

import pytest
import sqlalchemy as sql

from missionlog.commands.handlers.consequences import change
from missionlog.domain.mission import events as e
from missionlog.domain.mission.files.changes import FileChange, FileVersion
from missionlog.store.audit.export import ExportReader
from missionlog.store.audit.sealed import Broken
from missionlog.store.blobs import contents
from tests.audit import independent_verifier
from tests.audit.histories import MISSION, execute, exported
from tests.support.hosts import write
from tests.support.servers import eventually, refusal

CANARY = "a-canary-in-a-file"
FIRST = "mkdir -m 700 private; echo one > private/a; echo one > b; ln -s b link"
SECOND = "echo two > private/a; rm b; echo two > c; chmod +x in/given"


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(contents, "PIECE_BYTES", 1024)


def two_steps(server, **more):
    """The mission at its end, and its version between the two steps. The second waits for a signal."""
    tasks = [{"key": "first", "run": FIRST}, {"key": "second", "run": SECOND, "wait_for": "go"}]
    files = {"in/given": server.client.upload(b"given\n" * 500).id}
    mission = server.client.start({"goal": "Work", "tasks": tasks, "files": files, **more})
    between = server.wait(mission, lambda now: now.tasks[0].status == "completed").version
    server.client.signal(mission.id, "go")
    return server.wait(mission), between


def tree(directory):
    files = (path for path in Path(directory).rglob("*") if not path.is_dir())
    return {str(p.relative_to(directory)): os.readlink(p) if p.is_symlink() else p.read_text()[:6] for p in files}


def read(server, mission, path):
    return b"".join(server.client.file(mission.id, path))


def changed(server, mission):
    lines = b"".join(server.client.diff(mission.id)).decode().splitlines()
    return sorted(line.split(" b/")[1] for line in lines if line.startswith("diff --git"))


@pytest.mark.parametrize("in_workdir", [False, True])
def test_a_fork_has_the_files_as_they_were_and_a_whole_record_of_its_own(server, tmp_path, missionlog, in_workdir):
    parent, between = two_steps(server, **{"workdir": str(tmp_path)} if in_workdir else {})
    write(Path(parent.workdir), {"node_modules/x": "extra"})
    at_the_end = tree(parent.workdir)

    fork = server.client.fork(parent.id, at=between)
    then = {"private/a": "one\n", "b": "one\n", "link": "b", "in/given": "given\n", "node_modules/x": "extra"}
    assert (tree(fork.workdir), tree(parent.workdir)) == (then, at_the_end)
    assert Path(fork.workdir, "private").stat().st_mode & 0o777 == 0o700
    assert not os.access(Path(fork.workdir, "in/given"), os.X_OK)

    server.client.purge(parent.id)
    assert changed(server, fork) == ["b", "link", "private/a"]
    server.client.signal(fork.id, "go")
    assert tree(server.wait(fork).workdir) == at_the_end
    server.client.undo(fork.id)
    assert tree(fork.workdir) == {"in/given": "given\n", "node_modules/x": "extra"}
    assert missionlog("verify", "--store").code == 0
    assert "was purged" in str(refusal(server.client.fork, parent.id, at=between))


def test_another_host_forks_a_directory_that_is_in_the_log_but_not_a_persons(start_server, postgres, tmp_path):
    url = postgres.new_database()
    near = start_server(database_url=url, volume="near")
    far = start_server(database_url=url, volume="far", home=tmp_path / "far", roles={"api"})
    parent, between = two_steps(near)
    fork = far.client.fork(parent.id, at=between)
    assert [read(far, fork, path) for path in ("private/a", "in/given")] == [b"one\n", b"given\n" * 500]
    assert read(far, far.client.fork(parent.id, at=1), "in/given") == b"given\n" * 500
    far.client.signal(fork.id, "go")
    assert tree(near.wait(fork).workdir) == tree(parent.workdir)

    persons = near.client.start({**MISSION, "workdir": str(write(tmp_path / "project", {"a": "a"}))})
    refused = refusal(far.client.fork, persons.id)
    assert (refused.status, "on volume 'near'" in str(refused)) == (409, True)


def test_an_export_has_each_content_once_and_verifies(any_server, tmp_path, missionlog):
    mission, _ = two_steps(any_server)
    export = exported(any_server, mission)
    blobs = [b64decode(line["data_base64"]) for line in map(json.loads, export.splitlines()) if "data_base64" in line]
    assert (blobs.count(b"one\n"), blobs.count(b"two\n"), b"".join(blobs).count(b"given\n" * 500)) == (1, 1, 1)
    (tmp_path / "export").write_bytes(export)
    assert (missionlog("verify", tmp_path / "export").code, missionlog("verify", "--store").code) == (0, 0)
    assert independent_verifier.verify(export, next(any_server.client.signing_keys()).public_key)


@pytest.mark.parametrize("fault", ["edited", "removed"])
def test_a_content_that_was_tampered_with_is_found(server, tmp_path, missionlog, fault):
    mission, _ = two_steps(server)
    how = "UPDATE missionlog_blobs SET content = x'00'" if fault == "edited" else "DELETE FROM missionlog_blobs"
    assert execute(server, f"{how} WHERE content = :content", content=b"two\n") == 1
    (tmp_path / "export").write_bytes(exported(server, mission))
    for verified in (missionlog("verify", tmp_path / "export"), missionlog("verify", "--store")):
        assert (verified.code, f"was {fault}" in verified.out) == (1, True)


def test_sound_pieces_that_are_not_the_whole_are_found(server, missionlog):
    mission = server.client.start(MISSION)
    stream, whole = f"mission/default/{mission.id}", sha256(b"firstsecond").hexdigest()
    pieces = server.call(contents.save(server.engine.database, stream, [b"second", b"first"]))
    changes = [FileChange(path="a", after=FileVersion(kind="file", mode=0o644, size=11, sha256=whole))]
    merged = e.FilesMerged(changes=changes, pieces={whole: pieces}, merge="given", cause="given")

    async def record():
        await server.engine.writer.submit(lambda tx: change(tx, stream, lambda _: [merged]))

    server.call(record())
    export = exported(server, mission)
    with pytest.raises(Broken, match="do not add up"):
        list(ExportReader(BytesIO(export), trusted=()))
    with pytest.raises(ValueError, match="do not add up"):
        independent_verifier.verify(export, next(server.client.signing_keys()).public_key)
    assert "do not add up" in missionlog("verify", "--store").out


def places_with_canary(*directories):
    """Asked of another process: closing a file here would drop the server's locks on it."""
    return subprocess.run(["grep", "-rl", CANARY, *directories], capture_output=True, text=True).stdout.split()


def tables_with_canary(server):
    tables = sql.inspect(server.engine.database.engine).get_table_names()
    cells = ((table, cell) for table in tables for row in execute(server, f"SELECT * FROM {table}") for cell in row)
    return {table for table, cell in cells if CANARY in repr(bytes(cell) if isinstance(cell, memoryview) else cell)}


def with_canary(server):
    files = {"secret": server.client.upload(CANARY.encode()).id}
    return server.run(goal="Work", files=files, tasks=[{"key": "a", "run": "cat secret secret > twice; rm secret"}])


def test_a_purge_leaves_a_content_only_in_the_missions_directory(any_server, home, missionlog):
    mission = with_canary(any_server)
    assert tables_with_canary(any_server) == {"missionlog_blobs"}
    any_server.client.purge(mission.id)
    assert tables_with_canary(any_server) == set()
    assert places_with_canary(home) == [f"{mission.workdir}/twice"]
    assert missionlog("verify", "--store").code == 0
    assert Path(any_server.client.fork(mission.id).workdir, "twice").read_text() == CANARY * 2


def test_a_host_that_was_down_removes_its_copy_when_it_is_back(start_server, postgres, home, tmp_path):
    url = postgres.new_database()
    near = start_server(database_url=url, volume="near")
    far = start_server(database_url=url, volume="far", home=tmp_path, roles={"api"})
    mission = with_canary(near)
    far.call(far.engine.directories.open(far.call(far.engine.repository.get(f"mission/default/{mission.id}")).state))
    assert str(tmp_path / "work" / mission.id / "twice") in places_with_canary(tmp_path)
    far.stop()
    near.client.purge(mission.id)
    far.start()
    eventually(lambda: not places_with_canary(tmp_path))
    assert places_with_canary(home) == [f"{mission.workdir}/twice"]
