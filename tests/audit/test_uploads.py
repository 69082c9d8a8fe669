"""Uploading files, and giving them to missions."""

import hashlib
import os
import socket
from pathlib import Path

import pytest

from missionlog.store.blobs import contents, uploads
from tests.audit.histories import MISSION, execute
from tests.support.hosts import write
from tests.support.servers import eventually, refusal

MIB = 2**20
GUARD = {"text": "Untouched", "check": {"unchanged": "in/**"}}


def stored_rows(server):
    return [execute(server, f"SELECT count(*) FROM missionlog_{table}")[0][0] for table in ("blobs", "uploads")]


def shell(command, **more):
    return {"goal": "Work", "tasks": [{"key": "a", "run": command}], **more}


def test_a_file_past_the_limit_of_other_requests_is_stored_in_pieces_and_placed(any_server, tmp_path):
    client, data = any_server.client, os.urandom(17 * MIB)
    (tmp_path / "data").write_bytes(data)
    upload = client.upload(tmp_path / "data")
    assert (upload.size, upload.sha256) == (len(data), hashlib.sha256(data).hexdigest())
    assert execute(any_server, "SELECT max(length(content)) FROM missionlog_blobs") == [(contents.PIECE_BYTES,)]

    script = client.upload(b"#!/bin/sh\nwc -c < in/data.bin > size", executable=True)
    files = {"in/data.bin": upload.id, "count": script.id, "empty": client.upload(b"").id}
    mission = any_server.run(**shell("./count", files=files))
    directory = Path(mission.workdir)
    assert (mission.status, (directory / "size").read_text()) == ("completed", f"{len(data)}\n")
    assert ((directory / "in/data.bin").read_bytes() == data, (directory / "empty").read_bytes()) == (True, b"")


def test_a_mission_of_external_workers_keeps_its_files_when_the_upload_is_deleted(server):
    operator = server.client_with("operator", "acme")
    upload = operator.upload(b"a,b\n")
    mission = operator.start({**MISSION, "files": {"in/data.csv": upload.id}})
    operator.delete_upload(upload.id)
    assert operator.http.get(f"/missions/{mission.id}/files/in/data.csv").content == b"a,b\n"
    assert refusal(operator.delete_upload, upload.id).status == 404
    assert refusal(operator.start, {**MISSION, "files": {"again": upload.id}}).status == 422


def test_a_retry_gives_the_same_upload_and_the_same_mission(any_server):
    client = any_server.client
    first = client.upload(b"one", key="k")
    assert (client.upload(b"one", key="k"), stored_rows(any_server)) == (first, [1, 1])
    assert (refusal(client.upload, b"two", key="k").status, stored_rows(any_server)) == (422, [1, 1])

    spec = {**MISSION, "files": {"a": first.id}}
    mission = client.start(spec, key="m")
    client.delete_upload(first.id)
    assert client.start(spec, key="m").id == mission.id


def test_an_upload_expires_and_a_missions_copy_does_not(any_server):
    client, upload = any_server.client, any_server.client.upload(b"data")
    mission = client.start({**MISSION, "files": {"a": upload.id}})
    any_server.clock.skip(uploads.KEPT_FOR.total_seconds() + 1)
    assert "has expired" in str(refusal(client.start, {**MISSION, "files": {"a": upload.id}}))
    any_server.call(uploads.forget_expired(any_server.engine.database, any_server.clock()))
    assert stored_rows(any_server) == [1, 0]
    assert client.http.get(f"/missions/{mission.id}/files/a").content == b"data"


def begin_upload(server, header):
    connection = socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), timeout=60)
    head = f"POST /v1/files HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {server.token}\r\n{header}\r\n\r\n"
    connection.sendall(head.encode())
    return connection


def answer(connection):
    received = b""
    while not received.endswith(b"}"):
        received += connection.recv(4096) or pytest.fail(f"the server hung up after {received}")
    return received


def test_an_upload_that_is_cut_short_leaves_nothing(server):
    with begin_upload(server, f"Content-Length: {9 * MIB}") as connection:
        connection.sendall(bytes(5 * MIB))
        eventually(lambda: stored_rows(server) == [1, 1])
    eventually(lambda: stored_rows(server) == [0, 0])


def test_a_file_that_is_too_large_is_refused_with_or_without_its_length(server):
    with begin_upload(server, f"Content-Length: {128 * MIB + 1}") as connection:
        assert b"a file is limited to 128 MiB" in answer(connection)
    with begin_upload(server, "Transfer-Encoding: chunked") as connection:
        for chunk in [bytes(MIB)] * 128 + [b"x"]:
            connection.sendall(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        assert b"a file is limited to 128 MiB" in answer(connection)
    assert stored_rows(server) == [0, 0]


def test_bad_files_are_refused_by_name_and_change_nothing(server, home):
    client = server.client
    own, others = client.upload(b"x").id, server.client_with("operator", "acme").upload(b"y").id
    before = stored_rows(server)
    for files, cause in [
        ({"../out": own}, "leads out of the directory"),
        ({"/etc/passwd": own}, "leads out of the directory"),
        ({"a/.GIT/config": own}, "is in a .git"),
        ({"a//b": own}, "not a plain path"),
        ({"a": own, "a/b": own}, "as a file, and as the folder"),
        ({"r/HEAD": own, "r/objects/a": own, "r/refs/a": own}, "for a repository"),
        ({"a": own, "b": others}, "no file of this workspace"),
        ({"a": "/etc/passwd"}, "no file of this workspace"),
        ({f"{number}": own for number in range(1001)}, "1,000 files"),
    ]:
        refused = refusal(client.start, {**MISSION, "files": files})
        assert (refused.status, cause in str(refused)) == (422, True), refused
    assert "matches nothing" in str(refusal(client.start, {**MISSION, "files": {"a": own}, "rubric": [GUARD]}))
    assert (stored_rows(server), list(client.missions())) == (before, [])
    assert [*home.glob("work/*"), *home.glob("files/*")] == []


@pytest.mark.parametrize("in_workdir", [False, True])
def test_unchanged_guards_the_given_files(server, tmp_path, in_workdir):
    more = {"files": {"in/a": server.client.upload(b"a").id}, "rubric": [GUARD], "max_iterations": 1}
    more |= {"workdir": str(tmp_path)} if in_workdir else {}
    assert server.run(**shell("cp in/a out", **more)).status == "satisfied"
    assert "changed: in/a" in server.run(**shell("echo b > in/a", **more)).verdict.criteria[0].output


def test_nothing_of_a_persons_is_overwritten_and_a_refusal_takes_the_files_back(server, tmp_path):
    project = write(tmp_path / "project", {"mine": "mine", "same": "x", "empty": ""})
    (project / "link").symlink_to(write(tmp_path / "outside", {"a": "a"}))
    file_id, before = server.client.upload(b"x").id, sorted(tmp_path.rglob("*"))

    def start(*paths, **more):
        return server.client.start({**MISSION, "workdir": str(project), "files": dict.fromkeys(paths, file_id), **more})

    for path in ("mine", "empty", "mine/below", "link/new", "link"):
        refused = refusal(start, "a/new", path)
        assert (refused.status, path.partition("/")[0] in str(refused)) == (409, True)
    assert refusal(start, "a/new", "same", rubric=[GUARD]).status == 422
    assert (sorted(tmp_path.rglob("*")), (project / "mine").read_text()) == (before, "mine")

    start("a/new", "same")
    assert (project / "a/new").read_text() == "x"
