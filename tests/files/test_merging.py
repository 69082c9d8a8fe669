import errno
import os
import random
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from missionlog.agents.files import journal
from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.disk import Disk
from missionlog.agents.files.folders import recover
from missionlog.agents.files.mission_files import MissionFiles
from missionlog.domain.mission.files.changes import inverse, net
from tests.support.trees import FORTY_LINES, paths_of, read_tree, sh, work, write


def edit(number, text, name="a"):
    return f"sed -i '{number}s/.*/{text}/' {name}"


def kinds(plan):
    return {conflict.path: conflict.kind for conflict in plan.conflicts}


def catch_up(files, copy, recorded, record):
    rebased, conflicts = files.rebase(copy, recorded)
    record([*inverse(net(recorded)), *rebased])
    files.refill(copy, rebased)
    return conflicts


def test_parallel_edits_of_other_lines_are_all_kept(files, directory, log, open_copy):
    write(directory, {"a": FORTY_LINES})
    changes = [work(open_copy(f"task {number}"), edit(number, "edited")) for number in (3, 13, 23, 33)]
    with ThreadPoolExecutor() as pool:
        assert not any(plan.conflicts for plan in pool.map(lambda each: files.merge(each, log), changes))
    assert sh(directory, "grep -n edited a | cut -d: -f1").split() == ["3", "13", "23", "33"]


def test_a_conflict_goes_back_to_the_worker_and_no_marker_reaches_the_directory(files, directory, log, open_copy):
    write(directory, {"a": FORTY_LINES})
    first, second = open_copy("first"), open_copy("second")
    files.merge(work(first, edit(3, "first") + "; echo 1 > theirs"), log)
    recorded = work(second, edit(3, "second") + "; echo 2 > mine")
    merged = read_tree(directory)
    assert kinds(files.merge(recorded, log, second)) == {"a": "content"}

    assert paths_of(catch_up(files, second, recorded, recorded.extend)) == ["a"]
    assert second.changes() == []
    assert sh(second.path, "sed -n 3,7p a | cut -c1-6; cat theirs mine").split() == (
        ["<<<<<<", "first", "======", "second", ">>>>>>", "1", "2"]
    )
    recorded += work(second, "sed -i '3d;7d' a")
    assert kinds(files.merge(recorded, log, second)) == {"a": "markers"}
    assert read_tree(directory) == merged

    recorded += work(second, "sed -i 4d a")
    assert paths_of(files.merge(net(recorded), log, second).changes) == ["a", "mine"]
    assert (directory / "a").read_text() == FORTY_LINES.replace("line 3\n", "first\nsecond\n")


def test_a_crash_just_after_catching_up_is_recorded_undoes_nobodys_work(files, directory, open_copy):
    write(directory, {"a": FORTY_LINES})
    copy = open_copy()
    recorded = work(copy, edit(3, "task"))
    sh(directory, edit(3, "person"))

    def record_and_die(changes):
        recorded.extend(changes)
        raise SystemExit

    with pytest.raises(SystemExit):
        catch_up(files, copy, recorded, record_and_die)
    copy.close()
    again = open_copy("task", recorded)
    assert again.changes() == []
    assert "person\n=======" in (again.path / "a").read_text()


@pytest.mark.parametrize(
    ("task", "person", "expected", "aside"),
    [
        ("echo 1 >> binary", "echo 2 >> binary", {"binary": "binary"}, "binary.missionlog-conflict"),
        ("ln -s 1 link", "ln -s 2 link", {"link": "binary"}, "link.missionlog-conflict"),
        ("echo 1 >> a", "rm a", {"a": "delete/edit"}, "a.missionlog-conflict"),
        ("rm a", "echo 1 >> a", {"a": "delete/edit"}, None),
        ("chmod 600 a", "chmod 755 a", {"a": "mode"}, None),
        ("mkdir n; touch n/x", "touch n", {"n": "file/directory"}, "n.missionlog-conflict/x"),
        ("touch d/new", "rm -r d; ln -s .. d", {"d": "file/directory"}, "d.missionlog-conflict/new"),
        ("rm -r d; touch d", "touch d/new", {"d": "file/directory"}, "d.missionlog-conflict"),
        ("echo 1 > n", "mkfifo n", {"n": "unrecorded"}, "n.missionlog-conflict"),
    ],
)
def test_each_kind_of_conflict_is_named(files, directory, log, open_copy, task, person, expected, aside):
    write(directory, {"a": FORTY_LINES, "binary": b"\0", "d/b": "1"})
    copy = open_copy()
    recorded = work(copy, task)
    sh(directory, person)
    persons = read_tree(directory)
    assert kinds(files.merge(recorded, log, copy)) == expected
    catch_up(files, copy, recorded, recorded.extend)
    assert copy.changes(thorough=True) == []
    if aside:
        assert aside in read_tree(copy.path)
        assert kinds(files.merge(recorded, log, copy)) == {aside.split("/")[0]: "markers"}
    assert read_tree(directory) == persons
    recorded += work(copy, "rm -rf *.missionlog-conflict")
    assert not files.merge(recorded, log, copy).conflicts


@pytest.mark.parametrize("mover", ["task", "person"])
def test_an_edit_follows_a_rename(files, directory, log, open_copy, mover):
    write(directory, {"a": FORTY_LINES, "twin": FORTY_LINES})
    copy = open_copy()
    scripts = ["mv a b", edit(3, "edited")]
    recorded = work(copy, scripts.pop(0 if mover == "task" else 1))
    sh(directory, scripts.pop())
    assert not files.merge(recorded, log, copy).conflicts
    assert sh(directory, "ls; grep -l edited *").split() == ["b", "twin", "b"]


def test_undo_keeps_the_persons_edits_between_and_after_or_refuses(files, directory, log, open_copy):
    write(directory, {"a": FORTY_LINES, "other": "1"})
    files.merge(work(open_copy("first"), edit(3, "task") + "; mkdir new; touch new/x"), log)
    sh(directory, edit(13, "person"))
    files.merge(work(open_copy("second"), edit(23, "task")), log)
    sh(directory, edit(33, "person") + "; touch new/mine;" + edit(3, "clash"))
    merged, before, other = net(log.changes), read_tree(directory), (directory / "other").stat()
    assert kinds(files.undo(merged, log)) == {"a": "content"}
    assert read_tree(directory) == before
    sh(directory, edit(3, "task"))
    files.undo(merged, log)
    assert sh(directory, "grep -nv line a; ls new").split() == ["13:person", "33:person", "mine"]
    assert (directory / "other").stat().st_ctime_ns == other.st_ctime_ns


@pytest.mark.parametrize(("line", "conflicts"), [(33, {}), (3, {"z": "content"})])
def test_an_edit_made_since_the_plan_is_not_overwritten(files, directory, log, open_copy, line, conflicts):
    write(directory, {"a": "old", "z": FORTY_LINES})

    def record_while_the_person_edits(merge):
        log.merges.append(merge)
        log.record = log.merges.append
        sh(directory, edit(line, "person", "z"))

    log.record = record_while_the_person_edits
    plan = files.merge(work(open_copy(), "echo new > a;" + edit(3, "task", "z")), log)
    assert kinds(plan) == conflicts
    assert "person" in (directory / "z").read_text()
    assert (directory / "a").read_text() == ("old" if conflicts else "new\n")
    assert log.changes == plan.changes


def test_a_full_disk_leaves_the_merge_absent(files, directory, log, open_copy, monkeypatch):
    write(directory, {"a": "1", "b": "2"})
    first, changes, real = read_tree(directory), work(open_copy(), "rm a; echo 3 > b; echo 4 > c"), Disk.write

    def write_until_full(disk, path, *rest):
        if path == "c":
            raise OSError(errno.ENOSPC, "No space left on device")
        real(disk, path, *rest)

    monkeypatch.setattr(Disk, "write", write_until_full)
    with pytest.raises(FilesError, match=r"c could not be written.*No space"):
        files.merge(changes, log)
    assert (read_tree(directory), log.merges) == (first, [])


def test_a_disk_that_fills_among_many_drafts_is_left_with_none(files, directory, log, open_copy, monkeypatch):
    changes, real = work(open_copy(), "for n in $(seq 10 80); do echo $n > $n; done"), Disk.create

    def create_until_full(disk, folder, name, version, **options):
        real(disk, folder, name, version, **options)
        if disk.contents.read(version) == b"50\n":
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Disk, "create", create_until_full)
    with pytest.raises(FilesError, match=r"50 could not be written.*No space"):
        files.merge(changes, log)
    assert (read_tree(directory), log.merges) == ({}, [])


KILLED_WHILE_WRITING = """
import os, sys, types
from pathlib import Path
from missionlog.agents.files.mission_files import MissionFiles
files = MissionFiles(Path(sys.argv[1]), "default", "mission", Path(sys.argv[2]))
copy = files.open_copy("task")
for name in "abc":
    (copy.path / name).write_text("new")
real = os.replace
os.replace = lambda old, new, **where: os.kill(os.getpid(), 9) if new == b"b" else real(old, new, **where)
files.merge(copy.changes(), types.SimpleNamespace(record=lambda merge: None))
"""


def test_a_killed_merge_is_finished_and_the_persons_edit_kept(home, directory, log):
    write(directory, dict.fromkeys("abc", "old"))
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, home, directory]).returncode == -signal.SIGKILL
    assert sh(directory, "cat a b c; printf ' and mine ' >> a") == "newoldold"
    log.is_recorded = lambda merge: True
    recover(home, log)
    assert sh(directory, "ls -A; cat a b c") == "a\nb\nc\nnew and mine newnew"


class Killed(BaseException):
    pass


def scramble(root, dice, token):
    """One random change. Any text that it writes holds the token."""
    present = sorted(read_tree(root))
    folders = ["."] + [name for name in present if (root / name).is_dir() and not (root / name).is_symlink()]
    texts = [name for name in present if (root / name).is_file() and not (root / name).is_symlink()]
    new = root / dice.choice(folders) / dice.choice("abcde")
    old = root / dice.choice(present) if present else None
    action = dice.choice(["edit"] * 4 + ["write", "write", "folder", "link", "move", "remove", "mode"])
    if action == "edit" and texts:
        file = root / dice.choice(texts)
        lines = file.read_text().splitlines(keepends=True)
        lines.insert(dice.randrange(len(lines) + 1), f"{token}\n")
        file.write_text("".join(lines))
    elif action == "mode" and old and not old.is_symlink():
        old.chmod(dice.choice([0o700, 0o750, 0o775]))
    elif action == "remove" and old:
        shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
    elif os.path.lexists(new):
        return
    elif action == "move" and old and old not in new.parents:
        old.rename(new)
    elif action == "folder":
        new.mkdir()
    elif action == "link":
        new.symlink_to(f"/nowhere/{token}")
    else:
        new.write_text(f"{token}\n{FORTY_LINES}")


def tokens(tree):
    return {word for _, text in tree.values() if text for word in os.fsdecode(text).split() if "token" in word}


@pytest.mark.parametrize("seed", range(10))
def test_no_write_is_lost_unseen_and_undo_gives_back_the_first_tree(
    seed, home, files, directory, log, open_copy, monkeypatch
):
    dice, take = random.Random(seed), journal._take
    write(directory, {name: f"token-{name}\n{FORTY_LINES}" for name in ("a", "b/a", "b/c/d", "e")})
    first = read_tree(directory)
    steps_left = [-1]

    def take_until_killed(disk, step):
        take(disk, step)
        steps_left[0] -= 1
        if steps_left[0] == 0:
            raise Killed

    monkeypatch.setattr(journal, "_take", take_until_killed)
    for wave in range(3):
        copies = [open_copy(f"{wave}-{number}") for number in range(3)]
        start = read_tree(directory)
        for copy in copies:
            assert read_tree(copy.path) == start
            recorded = []
            for number in range(dice.randint(1, 5)):
                scramble(copy.path, dice, f"token-{copy.owner}-{number}")
                recorded += copy.changes() if dice.random() < 0.7 else []
            recorded += copy.changes()
            assert copy.changes(thorough=True) == []
            before, done = read_tree(directory), read_tree(copy.path)
            written, removed = tokens(done) - tokens(start), tokens(start) - tokens(done)
            steps_left[0] = dice.choice([-1, 1, 2, 3])
            try:
                conflicts = files.merge(recorded, log, copy).conflicts
            except Killed:
                recover(home, log)
                conflicts = []
            steps_left[0] = -1
            after = read_tree(directory)
            if conflicts:
                assert after == before
                catch_up(files, copy, recorded, recorded.extend)
                assert copy.changes(thorough=True) == []
            assert tokens(read_tree(copy.path) if conflicts else after) >= written | (tokens(before) - removed)
            assert conflicts or before != start or after == done
            copy.close()
            files.release(copy.owner)

    last, merged = read_tree(directory), log.changes
    undone = files.undo(merged, log).changes
    assert read_tree(directory) == first
    files.undo(undone, log)
    assert read_tree(directory) == last


def test_a_merge_that_the_log_never_took_touches_nothing(home, files, directory, log, open_copy):
    def refuse(merge):
        raise Killed

    log.record = refuse
    with pytest.raises(Killed):
        files.merge(work(open_copy(), "touch a"), log)
    recover(home, log)
    assert read_tree(directory) == {}
    assert not list(home.glob("merges/*.json"))


def test_another_host_rebuilds_the_directory_at_any_point(files, directory, log, open_copy, tmp_path):
    files.merge(work(open_copy("one"), "mkdir -p d/e; echo 1 > d/e/f; echo 2 > g; ln -s g link; touch brief"), log)
    halfway = read_tree(directory), log.changes
    files.merge(work(open_copy("two"), "rm -r d g brief; echo 3 > d; chmod 600 d; mkdir g; touch g/h"), log)
    other = MissionFiles(tmp_path / "other", "default", "mission", tmp_path / "rebuilt")
    for tree, changes in (halfway, (read_tree(directory), log.changes)):
        for sha256 in other.contents.missing(changes):
            with files.contents.open(sha256) as stream:
                other.contents.add(stream)
        other.restore(changes)
        assert read_tree(tmp_path / "rebuilt") == tree
