"""Reading what a mission did to files: the list, the diff, one file, and blame."""

import random
import shutil

import pytest

from missionlog.api import open_lists
from missionlog.api.routes import files
from missionlog.projections.queries.file_history import file_history
from missionlog.store.blobs import contents
from tests.support.file_work import work
from tests.support.servers import EXTERNAL, refusal
from tests.support.trees import FORTY_LINES, make_repository, read_tree, sh, write


def whole(pieces):
    return b"".join(pieces)


@pytest.fixture
def server(with_agents):
    return with_agents()


@pytest.fixture
def project(tmp_path):
    write(tmp_path / "project", {"a.txt": FORTY_LINES, "old.txt": "old\n", "kept.txt": "kept\n"})
    return tmp_path / "project"


def test_each_change_names_its_task_and_call_and_whether_it_was_merged(server, project):
    mission = work(server, project, one=["echo x >> a.txt", "rm old.txt"], two="echo new > new.txt", fails=["two"])
    client = server.client
    changes = list(client.changes(mission.id))
    assert [(each.path, each.kind, each.task, each.tool, each.merged) for each in changes] == [
        ("a.txt", "modified", "one", "shell", True),
        ("old.txt", "deleted", "one", "shell", True),
        ("new.txt", "added", "two", "shell", False),
    ]
    assert len({each.call for each in changes}) == 3
    assert changes[0].after.size == changes[0].before.size + 2
    assert list(client.changes(mission.id, "two")) == changes[2:]
    assert [(each.path, each.merged) for each in client.changes(mission.id, at=changes[0].version)] == [
        ("a.txt", False)
    ]
    assert [each.path for each in client.changes(mission.id, net=True)] == ["a.txt", "old.txt"]
    first = client.http.get(f"/missions/{mission.id}/changes", params={"limit": 2}).json()
    assert (len(first["items"]), first["next_cursor"]) == (2, "2")

    assert b"new.txt" not in whole(client.diff(mission.id))
    assert b"+new\n" in whole(client.diff(mission.id, "two"))
    assert whole(client.diff(mission.id, at=changes[1].version)) == b""
    assert whole(client.file(mission.id, "new.txt", "two")) == b"new\n"
    assert "task 'two' has an unmerged one" in str(refusal(whole, client.file(mission.id, "new.txt")))
    assert whole(client.file(mission.id, "a.txt")).decode() == FORTY_LINES + "x\n"
    assert whole(client.file(mission.id, "old.txt", at=1)) == b"old\n"
    assert "was deleted at version" in str(refusal(whole, client.file(mission.id, "old.txt")))


def test_git_applies_the_diff_and_reverses_it_and_any_api_process_serves_it(
    with_agents, start_server, project, tmp_path, database_url, monkeypatch
):
    monkeypatch.setattr(contents, "PIECE_BYTES", 50_000)
    server, noise = with_agents(database_url=database_url), random.Random(1).randbytes(60_000)
    write(project, {"image": noise, "doomed": b"\0", "folder/inner": "x", "plain": "x", "latin": b"\xe9\n"})
    before = shutil.copytree(project, tmp_path / "before")
    first = read_tree(before)
    script = """head -c 3000 image > part; printf '\\0' >> image; rm doomed old.txt; rm -r folder; echo f > folder
        rm plain; mkdir plain; : > plain/empty; printf '\\350\\n' > latin; ln -s a.txt link; chmod +x kept.txt
        seq 1000 >> a.txt; printf x > 'odd "\nname'"""
    mission = work(server, project, one=script)
    other = start_server(database_url=database_url, roles={"api"}, volume="elsewhere").client
    write(tmp_path, {"patch": whole(other.diff(mission.id))})
    sh(before, "git apply ../patch")
    assert read_tree(before) == read_tree(project)
    sh(before, "git apply --reverse ../patch")
    assert read_tree(before) == first
    assert b"Binary files a/image and b/image differ\n" in whole(other.diff(mission.id, binary=False))
    assert whole(other.file(mission.id, "image")) == noise + b"\0"
    assert whole(other.file(mission.id, 'odd "\nname')) == b"x"
    write(project, {"later": "x"})
    assert "is on volume" in str(refusal(whole, other.file(mission.id, "later")))


def test_a_file_that_was_never_changed_is_read_from_the_directory_only_where_that_is_safe(server, project, tmp_path):
    write(tmp_path, {"outside/secret": "secret"})
    sh(project, "ln -s ../outside out; ln -s ../outside/secret link; mkdir folder")
    make_repository(project)
    mission = work(server, project, one="echo x >> a.txt")
    sh(project, "mkfifo pipe")
    assert whole(server.client.file(mission.id, "kept.txt")) == b"kept\n"
    assert whole(server.client.file(mission.id, "kept.txt", at=mission.version)) == b"kept\n"
    for path, status, cause in [
        ("out/secret", 409, "'out' is a link"),
        ("link", 409, "'link' is a link"),
        ("folder", 409, "not an ordinary file"),
        ("pipe", 409, "not an ordinary file"),
        ("absent", 404, "no file 'absent'"),
        ("kept.txt/inner", 404, "no file"),
        (".git/config", 422, "is in a .git"),
        ("../outside/secret", 422, "leads out of the directory"),
        (str(tmp_path / "outside/secret"), 422, "leads out of the directory"),
        ("a\0b", 422, "NUL"),
    ]:
        refused = refusal(whole, server.client.file(mission.id, path))
        assert (refused.status, cause in str(refused)) == (status, True), refused
    auditor = server.client_with("auditor")
    assert whole(auditor.file(mission.id, "a.txt")).endswith(b"x\n")
    assert {refusal(whole, auditor.file(mission.id, path)).status for path in ("kept.txt", "absent")} == {403}
    write(project, {"kept.txt": "edited since\n"})
    assert "somebody else has changed" in str(refusal(whole, server.client.file(mission.id, "kept.txt", at=1)))


def test_a_data_directory_inside_the_working_directory_is_not_served(start_server, project):
    server = start_server(home=project / "data")
    mission = server.client.start({"goal": "Wait", "workdir": str(project), "tasks": [{"key": "a"}], **EXTERNAL})
    assert refusal(whole, server.client.file(mission.id, "data/token")).status == 403


def test_downloads_are_never_pages(server, project):
    name = 'x";\r\né.html'
    mission = work(server, project, one=f"echo '<script>' > '{name}'")
    maker = server.client.start({"goal": "Draw", "tasks": [{"key": "a"}], **EXTERNAL})
    artifact = {"name": "é.html", "content": "/wA=", "encoding": "base64"}
    server.client.complete(server.claim("task", maker), {"summary": "Drawn", "artifacts": [artifact]})
    [listed] = server.client.artifacts(maker.id, content=False)
    assert (listed.content, whole(server.client.artifact(maker.id, listed.sha256))) == (None, b"\xff\0")
    for route, saved_as in {
        f"{mission.id}/diff": f"{mission.id}.diff",
        f"{mission.id}/files/x%22%3B%0D%0A%C3%A9.html": "x_____.html",
        f"{maker.id}/artifacts/{listed.sha256}": "_.html",
    }.items():
        headers = server.client.http.get(f"/missions/{route}").headers
        assert (headers["Content-Type"], headers["X-Content-Type-Options"]) == ("application/octet-stream", "nosniff")
        assert headers["Content-Disposition"].startswith(f'attachment; filename="{saved_as}"; ')
    [change] = server.client.changes(mission.id)
    assert refusal(whole, server.client.artifact(mission.id, change.after.sha256)).status == 404


def test_an_unknown_task_a_wrong_version_and_a_purge_are_named(server, project):
    mission, client = work(server, project, one="echo x >> a.txt"), server.client
    reads = [
        lambda **query: whole(client.diff(mission.id, **query)),
        lambda **query: whole(client.file(mission.id, "a.txt", **query)),
        lambda **query: client.blame(mission.id, "a.txt", **query),
    ]
    for read in [*reads, lambda **query: list(client.changes(mission.id, **query))]:
        assert "no task 'nope'" in str(refusal(read, task="nope"))
        assert "versions run from 1" in str(refusal(read, at=9999))
    client.purge(mission.id)
    for act in [*reads, lambda: client.undo(mission.id), lambda: client.commit(mission.id)]:
        assert "has been purged" in str(refusal(act))
    assert [change.path for change in client.changes(mission.id)] == ["a.txt"]


def test_blame_names_the_task_the_call_and_what_the_model_said(server, project):
    edits = ["sed -i '3s/.*/three/' a.txt", "sed -i '1i top' a.txt; printf '\\0' > blob"]
    mission, client = work(server, project, one=edits, two="sed -i 's/line 33/x/' a.txt"), server.client
    calls = [change.call for change in client.changes(mission.id) if change.path == "a.txt"]

    def blamed():
        found = client.blame(mission.id, "a.txt")
        authors = {author.version: author for author in found.authors}
        assert [line.text for line in found.lines] == (project / "a.txt").read_text().splitlines()
        return {line.text: authors[line.version] for line in found.lines if line.version}

    lines = blamed()
    assert {text: (author.task, author.call) for text, author in lines.items()} == {
        "three": ("one", calls[0]),
        "top": ("one", calls[1]),
        "x": ("two", calls[2]),
    }
    assert (lines["x"].prompt, lines["x"].tool) == ("Do two.", "shell")
    assert [lines[text].said for text in ("three", "top")] == ["Step 1 of one.", "Step 2 of one."]
    assert "is binary" in str(refusal(client.blame, mission.id, "blob"))
    assert "no change to 'kept.txt'" in str(refusal(client.blame, mission.id, "kept.txt"))
    client.undo(mission.id, "one")
    assert blamed() == {"x": lines["x"]}
    client.undo(mission.id, redo=True)
    assert blamed() == lines


def test_paging_reads_the_history_once_and_still_shows_what_happens_between_pages(with_agents, project, monkeypatch):
    monkeypatch.setattr(open_lists, "KEPT_S", 60)
    server, reads = with_agents(), []
    mission = work(server, project, one="touch 1 2 3")
    monkeypatch.setattr(files, "file_history", lambda *arguments: reads.append(1) or file_history(*arguments))

    def page(cursor):
        query = {"limit": 1, "cursor": cursor} if cursor else {"limit": 1}
        [change] = server.client.http.get(f"/missions/{mission.id}/changes", params=query).json()["items"]
        return change["path"], change["undone"]

    assert ([page(None), page("1")], len(reads)) == ([("1", False), ("2", False)], 1)
    server.client.undo(mission.id)
    assert page("2") == ("3", True)
