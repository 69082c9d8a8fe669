import hashlib
import io
import os
import subprocess
from functools import partial

import pytest

from missionlog.agents.environment import sandbox
from missionlog.agents.files import contents, disk, layout, slots, watcher
from missionlog.agents.files.contents import ContentMissing, FilesError, FileTooLarge
from missionlog.agents.files.folders import purge
from missionlog.agents.files.mission_files import MissionFiles
from missionlog.domain.mission.files.changes import FileChange, earliest, net
from tests.support.parts import require
from tests.support.trees import make_repository, paths_of, read_tree, sh, work, write


@pytest.fixture(params=["watched", "unwatched"])
def either_way(request, monkeypatch):
    if request.param == "unwatched":
        monkeypatch.setattr(watcher, "_libc", None)


def reasons(found):
    return {each.path: each.reason for each in found}


@pytest.mark.parametrize("with_git", [True, False])
@pytest.mark.parametrize("in_place", [True, False])
def test_undo_brings_back_all_that_was_removed(files, directory, log, open_copy, with_git, in_place):
    write(directory, {".gitignore": "data/\n.env\n", "kept.py": "1", "data/local.db": b"\0\1", ".env": "KEY=1"})
    if with_git:
        make_repository(directory)
    write(directory, {"never committed": "2", "nested/a": "3", os.fsdecode(b"caf\xe9"): "4"})
    sh(directory, "chmod 600 .env; mkdir -m 700 empty; ln -s /nowhere link; git init -q nested; chmod 555 data")
    first, repository = read_tree(directory), read_tree(directory / ".git")
    script = "chmod u+w data; rm -rf .env data empty link never* caf* nested/a"
    if in_place:
        tracker = files.track_in_place()
        tracker.snapshot()
        sh(directory, script)
        merged = tracker.changes()
        tracker.close()
    else:
        merged = files.merge(work(open_copy(), script), log).changes
    assert set(read_tree(directory)) == {".gitignore", "kept.py", "nested"}

    stored = [FileChange.model_validate_json(change.model_dump_json()) for change in merged]
    undone = files.undo(stored, log).changes
    assert read_tree(directory) == first
    assert read_tree(directory / ".git") == repository
    files.undo(undone, log)
    assert set(read_tree(directory)) == {".gitignore", "kept.py", "nested"}


def test_a_quick_edit_that_keeps_size_and_mtime_is_seen(directory, open_copy, either_way):
    write(directory, {"a": "00"})
    copy = open_copy()
    was = (copy.path / "a").stat()
    for number in range(10, 60):
        write(copy.path, {"a": str(number)})
        os.utime(copy.path / "a", ns=(was.st_atime_ns, was.st_mtime_ns))
        assert paths_of(copy.changes()) == ["a"]


def test_moved_folders_and_hard_links_are_followed(directory, open_copy, either_way):
    write(directory, {"a/b/c": "1", "other": "2"})
    copy = open_copy()
    assert paths_of(work(copy, "mv a z")) == ["a", "a/b", "a/b/c", "z", "z/b", "z/b/c"]
    assert paths_of(work(copy, "echo more >> z/b/c")) == ["z/b/c"]
    assert paths_of(work(copy, "ln other twin; echo more >> twin")) == ["other", "twin"]


def test_more_news_than_the_kernel_holds_loses_nothing(directory, open_copy):
    write(directory, {"a": "", "b": "", "last": ""})
    copy = open_copy()
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        for _ in range(int(limit.read()) // 2 + 1):
            os.utime(copy.path / "a")
            os.utime(copy.path / "b")
    assert paths_of(work(copy, "echo 1 > last")) == ["last"]


def test_known_paths_are_given_alone_and_the_rest_later(open_copy, either_way):
    copy = open_copy()
    write(copy.path, {"new/folder/a": "1", "b": "2"})
    assert paths_of(copy.changes(["new/folder/a"])) == ["new", "new/folder", "new/folder/a"]
    assert paths_of(copy.changes()) == ["b"]


def test_the_layout_and_that_environments_are_never_entered(home, directory, monkeypatch):
    monkeypatch.setattr(layout, "MAX_IGNORED", (100, 10_000))
    monkeypatch.setattr(disk, "MAX_FILE_BYTES", 20_000)
    write(directory, {".gitignore": "data/\ntarget/\ndist/\n", "dist/kept": "1", "build/tool.py": "2"})
    make_repository(directory)
    sh(directory, "git add -f dist/kept; git config core.hooksPath hooks")
    write(directory, {"node_modules/x/a": "", "env/pyvenv.cfg": "", "data/big": "x" * 11_000, "huge": "x" * 21_000})
    write(directory, {"target/app": "built", "dist/made": "3", "__pycache__/a.pyc": "", "hooks/pre-commit": ""})
    entered = []

    def spy(real, place):
        entered.append(os.readlink(f"/proc/self/fd/{place}") if isinstance(place, int) else str(place))
        return real(place)

    for name in ("scandir", "listdir"):
        monkeypatch.setattr(os, name, partial(spy, getattr(os, name)))
    files = MissionFiles(directory / "state", "default", "mission", directory)
    copy = files.open_copy("task")
    read_only = {bind.target.name for bind in copy.binds() if not bind.writable}
    assert read_only == {".git", "node_modules", "env", "data", "huge", "hooks"}
    assert copy.changes() == []
    assert reasons(copy.unrecorded()) == {"target": "output", "dist/made": "output"}
    assert entered and not [place for place in entered if "node_modules" in place]
    assert not (copy.path / "state").exists()
    assert sh(copy.path, "cat target/app dist/made") == "built3"
    script = "for f in target/app dist/kept dist/made build/tool.py; do echo more >> $f; done"
    assert paths_of(work(copy, script)) == ["build/tool.py", "dist/kept"]
    copy.close()


def test_an_agent_can_hide_nothing_and_is_told_what_is_left_out(directory, open_copy, monkeypatch):
    monkeypatch.setattr(disk, "MAX_FILE_BYTES", 100)
    write(directory, {"src/a": "1", "grows": "2", ".gitignore": "dist/\n"})
    make_repository(directory)
    copy = open_copy()
    script = """echo 'out' >> .gitignore; mkdir out dist node_modules; touch out/a dist/a src/pyvenv.cfg; echo 2 > src/a
        mkfifo pipe; seq 100 > big; seq 100 > grows; git init -q sub"""
    assert paths_of(work(copy, script)) == [".gitignore", "out", "out/a", "src/a", "src/pyvenv.cfg", "sub"]
    assert reasons(copy.unrecorded()) == {
        "big": "large",
        "dist": "output",
        "grows": "large",
        "node_modules": "environment",
        "pipe": "special",
        "sub/.git": "repository",
    }
    work(copy, "rm -rf big dist pipe sub; echo 2 > grows")
    assert reasons(copy.unrecorded()) == {"node_modules": "environment"}


def test_a_new_environment_is_kept_for_the_missions_later_copies(files, directory, open_copy):
    copy = open_copy()
    work(copy, "mkdir node_modules; echo 1 > node_modules/a")
    copy.keep_environments()
    (bind,) = open_copy("next").binds()[1:]
    assert (bind.target, bind.writable, os.listdir(bind.source)) == (directory / "node_modules", True, ["a"])


def test_a_sandbox_sees_the_copy_at_the_directorys_path(directory, open_copy):
    require(sandbox.unavailable())
    write(directory, {"a": "old\n", "web/node_modules/dep": "dependency\n"})
    copy = open_copy()
    mounts = [word for b in copy.binds() for word in ("--bind" if b.writable else "--ro-bind", b.source, b.target)]
    script = f"echo new > {directory}/a; cd {directory}; cat a web/node_modules/dep; rm -rf web"
    ran = subprocess.run(["bwrap", "--ro-bind", "/", "/", *mounts, "sh", "-c", script], capture_output=True, text=True)
    assert ran.stdout == "new\ndependency\n"
    assert "Read-only" in ran.stderr
    assert paths_of(copy.changes()) == ["a"]
    assert (directory / "a").read_text() == "old\n"


def test_planted_links_are_neither_read_through_nor_mounted_on(files, directory, open_copy, tmp_path):
    write(directory, {"web/node_modules/a": "", "web/b": "", "node_modules/a": ""})
    write(tmp_path, {"outside/b": "secret"})
    copy = open_copy()
    changes = work(copy, f"rm -rf web; ln -s {tmp_path}/outside web; ln -s {tmp_path}/outside node_modules")
    assert copy.changes(["web/b"]) == []
    assert [change.after and change.after.kind for change in changes] == ["link", "link", None]
    assert len(copy.binds()) == 1
    assert os.listdir(tmp_path / "outside") == ["b"]
    with pytest.raises(ContentMissing):
        files.contents.open(hashlib.sha256(b"secret").hexdigest())


def test_a_copy_keeps_mtimes_and_is_reused_with_its_build_output(files, directory, open_copy):
    write(directory, {"Cargo.toml": "", "a": "1", "b": "2"})
    sh(directory, "touch -d 2001-01-01 a b")
    first = open_copy("first")
    work(first, "mkdir target junk; touch target/app junk/x; chmod 0 junk; mkfifo pipe; echo unmerged > a")
    first.close()
    files.release("first")
    write(directory, {"c": "3"})
    second = open_copy("second")
    assert second.path == first.path
    assert second.changes() == []
    assert set(read_tree(second.path)) == {*read_tree(directory), "target", "target/app"}
    assert (second.path / "a").read_text() == "1"
    assert (
        (second.path / "b").stat().st_mtime == (directory / "b").stat().st_mtime < (second.path / "a").stat().st_mtime
    )


def test_after_a_crash_what_was_not_recorded_is_found_again(directory, open_copy):
    write(directory, {"old/a": "0"})
    copy = open_copy()
    recorded = work(copy, "echo 1 > a")
    lost = work(copy, "echo 2 > a; rm -r old")
    with pytest.raises(FilesError, match="still open"):
        open_copy("task", recorded)
    sh(copy.path, "echo 3 > unseen")
    copy.close()
    found = open_copy("task", recorded).changes()
    assert found[:-1] == lost
    assert found[-1].path == "unseen"


def test_a_copy_that_another_host_has_overtaken_is_rebuilt(files, directory, open_copy, tmp_path):
    copy = open_copy()
    recorded = work(copy, "echo 1 > a")
    copy.close()
    elsewhere = MissionFiles(tmp_path / "other", "default", "mission", directory)
    for sha256 in elsewhere.contents.missing(recorded):
        with files.contents.open(sha256) as stream:
            elsewhere.contents.add(stream)
    there = elsewhere.open_copy("task", recorded)
    recorded += work(there, "echo 2 >> a")
    there.close()
    with pytest.raises(ContentMissing):
        open_copy("task", recorded)
    files.contents.add(io.BytesIO(b"1\n2\n"))
    back = open_copy("task", recorded)
    assert (back.changes(), (back.path / "a").read_text()) == ([], "1\n2\n")


def test_in_place_a_crash_loses_nothing_and_the_persons_edits_stay_out(files, directory):
    write(directory, {"a": "1"})
    tracker = files.track_in_place()
    sh(directory, "echo mine > notes")
    tracker.snapshot()
    sh(directory, "rm a")
    lost = tracker.changes()
    tracker.close()
    tracker = files.track_in_place()
    assert tracker.resume([])
    assert tracker.changes() == lost
    assert paths_of(lost) == ["a"]
    tracker.close()


def test_a_throwaway_copy_has_paths_put_back_and_inherits_nothing(files, directory, log, open_copy):
    write(directory, {"Cargo.toml": "", "code": "old", "tests/a": "strict"})
    copy = open_copy()
    merged = files.merge(work(copy, "echo new > code; rm -r tests; touch conftest.py; mkdir target"), log).changes
    copy.close()
    files.release("task")
    check = files.throwaway_copy({path: was for path, was in earliest(merged).items() if path != "code"})
    assert set(read_tree(check.path)) == {"Cargo.toml", "code", "tests", "tests/a"}
    assert sh(check.path, "cat code tests/a") == "new\nstrict"
    check.close()


def test_contents_are_one_missions_own_limited_checked_and_purged(home, files, directory, monkeypatch):
    version = files.contents.add(io.BytesIO(b"x" * 600_000))
    with files.contents.open(version.sha256) as stream:
        assert stream.read() == b"x" * 600_000
    for name in (version.sha256, f"../../{files.contents.folder.parent.name}/contents/{version.sha256}"):
        with pytest.raises(ContentMissing):
            MissionFiles(home, "other", "mission", directory).contents.open(name)
    monkeypatch.setattr(contents, "MAX_FILE_BYTES", 600_000)
    with pytest.raises(FileTooLarge):
        files.contents.add(io.BytesIO(b"x" * 600_001))
    assert os.listdir(files.contents.folder) == [version.sha256]
    (files.contents.folder / version.sha256).write_bytes(b"x")
    with pytest.raises(ContentMissing, match="damaged"):
        files.contents.read(version)
    purge(home, "default", "mission")
    assert not files.contents.folder.parent.exists()


def test_after_the_machine_restarts_a_copy_is_made_again_from_the_record(open_copy, monkeypatch):
    copy = open_copy()
    recorded = work(copy, "echo whole > a")
    copy.close()
    write(copy.path, {"a": ""})  # as a power cut can leave it
    monkeypatch.setattr(slots, "_boot_id", lambda: b"another")
    copy = open_copy("task", recorded)
    assert (copy.changes(), (copy.path / "a").read_text()) == ([], "whole\n")


@pytest.mark.parametrize("script", ["rm -r project", "rm -r project; mkdir project", "mv project away; mkdir project"])
def test_in_place_the_loss_of_the_whole_directory_is_recorded(files, directory, log, script):
    write(directory, {"d/a": "1"})
    first, tracker = read_tree(directory), files.track_in_place()
    tracker.snapshot()
    sh(directory.parent, script)
    changes = tracker.changes()
    sh(directory, "touch new")
    files.undo(changes + tracker.changes(), log)
    tracker.close()
    assert read_tree(directory) == first


def test_no_settings_or_hooks_for_git_reach_the_directory(files, directory, log, open_copy):
    make_repository(directory)
    sh(directory, "git config core.hooksPath tools/hooks; git init -q --bare old")
    copy = open_copy()
    assert {bind.target.name for bind in copy.binds() if not bind.writable} == {".git", "old"}
    recorded = work(copy, "git init -q --bare new; ln -s elsewhere tools; mkdir slow; touch slow/HEAD")
    assert reasons(copy.unrecorded()) == {"new": "repository", "tools": "protected"}
    recorded += work(copy, "mkdir slow/objects slow/refs")
    assert [(each.path, each.kind) for each in files.merge(recorded, log).conflicts] == [("slow", "repository")]


def test_changes_add_up_while_a_command_keeps_writing(directory, open_copy, either_way):
    copy = open_copy()
    script = """for n in $(seq 40); do rm -rf a x; mkdir -p b/c; echo $n > b/c/f; mv b a; ln -s a x; rm x; : > x
        done"""
    recorded = []
    with subprocess.Popen(["sh", "-c", script], cwd=copy.path) as command:
        while command.poll() is None:
            recorded += copy.changes()
    recorded += copy.changes()
    assert [(change.path, change.before) for change in net(recorded)] == [(p, None) for p in ("a", "a/c", "a/c/f", "x")]
    assert copy.tracker.disk.contents.read(net(recorded)[2].after) == b"40\n"
