import os

import pytest

from missionlog.agents.files import local_disks
from missionlog.agents.files.contents import Contents
from missionlog.agents.files.read_contents import ReadContents
from missionlog.agents.tools import files as file_tools
from missionlog.agents.tools.confined import FileError, Root, View
from missionlog.agents.tools.files import Files
from tests.support.hosts import git, repository, write


@pytest.fixture
def root(tmp_path):
    write(tmp_path, {"outside/secret": "canary"})
    return write(tmp_path / "root", {"a.py": "one\ntwo\ntwo\n", "src/b.py": "three\n", "src/c.txt": "two\n"})


@pytest.fixture
def files(root):
    return Files(View.of(root), root / "data")


def test_reading_numbers_lines_and_marks_what_it_leaves_out(files, root):
    assert files.read("a.py") == files.read(str(root / "a.py")) == "1\tone\n2\ttwo\n3\ttwo"
    assert files.read("a.py", 2, 1) == "2\ttwo\n[… lines 3 to 3 omitted: read on with offset=3]"
    write(root, {"long": ("x" * 5000 + "\n") * 1000})
    shown = files.read("long")
    assert len(shown) < 60_000 and "3,000 characters omitted" in shown and "read on with offset=" in shown


def test_writing_makes_directories_and_keeps_the_mode(files, root):
    files.write("new/deep/file", "text")
    write(root, {"script": "#!/bin/sh\n"})
    files.write("script", "#!/bin/bash\n")
    assert (root / "new/deep/file").read_text() == "text" and os.access(root / "script", os.X_OK)


def test_an_edit_must_match_once_unless_it_is_for_all(files, root):
    for old, cause in [("two", "2 times"), ("absent", "is not in"), ("", "must not be empty")]:
        with pytest.raises(FileError, match=cause):
            files.edit("a.py", old, "2")
    files.edit("a.py", "two", "2", replace_all=True)
    assert (root / "a.py").read_text() == "one\n2\n2\n"


def test_line_ends_and_other_encodings_survive(files, root):
    (root / "dos").write_bytes(b"caf\xe9\r\none\r\ntwo\r\n")
    files.edit("dos", "one\ntwo", "1\n2\n3")
    assert (root / "dos").read_bytes() == b"caf\xe9\r\n1\r\n2\r\n3\r\n"
    files.write("dos", "a\nb\n")
    assert (root / "dos").read_bytes() == b"a\r\nb\r\n"


def test_listing_and_searching(files):
    assert files.list() == "a.py\nsrc/"
    assert files.list(glob="*.py") == "a.py\nsrc/b.py"
    assert files.search("t.o") == "a.py:2: two\na.py:3: two\nsrc/c.txt:1: two"
    assert files.search("^t", "src", "*.py") == "src/b.py:1: three"
    assert files.search("absent", "a.py") == "[no matches]"


def test_many_matches_are_cut_with_a_mark(files, root):
    write(root, {"many": "hit\n" * 10_000})
    assert files.search("hit").endswith("many:500: hit\n[… more omitted: narrow the path, the glob or the pattern]")


def test_a_pathological_pattern_is_given_up(files, root, monkeypatch):
    monkeypatch.setattr(file_tools, "FIND_TIMEOUT_S", 1)
    write(root, {"slow": "a" * 60 + "!"})
    with pytest.raises(FileError, match="gave up"):
        files.search("(a+)+$")


@pytest.mark.parametrize("path", ["../outside/secret", "{outside}/secret", "folder/secret", "file", "data/secret"])
def test_nothing_outside_can_be_reached(files, root, path):
    outside = root.parent / "outside"
    write(root, {"data/secret": "canary"})
    (root / "folder").symlink_to(outside)
    (root / "file").symlink_to(outside / "secret")
    for call, *more in [(files.read,), (files.write, "changed"), (files.edit, "canary", "changed"), (files.list,)]:
        with pytest.raises(FileError, match=r"outside the working directory|own data"):
            call(path.format(outside=outside), *more)
    assert files.search("canary") == "[no matches]"
    assert (outside / "secret").read_text() == (root / "data/secret").read_text() == "canary"


@pytest.mark.parametrize("use", [lambda files: files.read("src/secret"), lambda files: files.write("src/secret", "")])
def test_a_link_that_appears_after_the_path_was_checked_is_not_followed(files, root, monkeypatch, use):
    locate = Root.locate

    def locate_then_swap(self, name):
        place = locate(self, name)
        (root / "src").rename(root / "moved")
        (root / "src").symlink_to(root.parent / "outside")
        return place

    monkeypatch.setattr(Root, "locate", locate_then_swap)
    with pytest.raises(FileError):
        use(files)
    assert (root.parent / "outside/secret").read_text() == "canary"


def test_a_link_that_stays_inside_is_followed(files, root):
    (root / "alias").symlink_to("src/b.py")
    files.edit("alias", "three", "3")
    assert (root / "alias").is_symlink() and (root / "src/b.py").read_text() == "3\n"


def test_nothing_that_git_would_run_can_be_written(files, root):
    git(repository(root, {}), "config", "core.hooksPath", ".hooks")
    git(root, "init", "--bare", "bare")
    (root / "alias").symlink_to(".git")
    write(root, {"half/HEAD": "ref: refs/heads/main\n", "half/objects/a": ""})
    in_a_repository = [".git/config", "alias/config", ".GIT/hooks/x", ".hooks/x", "bare/config"]
    for path in [*in_a_repository, "src/.git", "src/HEAD", "half/refs/a", "half/commondir"]:
        with pytest.raises(FileError, match="git"):
            files.write(path, "planted")


def test_bad_input_is_explained_and_a_fifo_does_not_block(files, root):
    os.mkfifo(root / "fifo")
    (root / "binary").write_bytes(b"\0\1")
    for cause, call, *arguments in [
        ("not a regular file", files.read, "fifo"),
        ("not a regular file", files.write, "fifo", "text"),
        ("is a directory", files.read, "src"),
        ("is a directory", files.write, ".", "text"),
        ("No such file", files.read, "absent"),
        ("No such file", files.list, "absent"),
        ("binary", files.read, "binary"),
        ("only 3 lines", files.read, "a.py", 9),
        ("null", files.read, "a\0"),
        ("surrogate", files.write, "a.py", "\ud800"),
        ("regular expression", files.search, "("),
    ]:
        with pytest.raises(FileError, match=cause):
            call(*arguments)
    assert files.search("three") == "src/b.py:1: three"


def test_a_byte_order_mark_is_kept_once_and_never_shown(files, root):
    (root / "marked").write_bytes(b"\xef\xbb\xbfone\r\n")
    assert (files.read("marked"), files.search("^one", "marked")) == ("1\tone", "marked:1: one")
    files.edit("marked", "one", "zero\none")
    assert (root / "marked").read_bytes() == b"\xef\xbb\xbfzero\r\none\r\n"
    for text in ("two\n", "\ufefftwo\n"):
        files.write("marked", text)
        assert (root / "marked").read_bytes() == b"\xef\xbb\xbftwo\r\n"


@pytest.mark.parametrize(
    "pattern", [r"^two$", r"(?i)TWO$", r"\Atwo\Z", r"two(?!\s)", r"(?<!\s)two", r"two\s*+$", r"^[^x]wo$", r"(?-m:^)two"]
)
def test_a_pattern_is_held_against_each_line_by_itself(tmp_path, home, pattern):
    (tmp_path / "a").write_bytes(b"one\r\ntwo\r\n\r\nthree")
    assert Files(View.of(tmp_path), home).search(pattern) == "a:2: two"


def test_what_a_task_has_read_outlasts_a_crash_in_the_middle_of_noting_it(tmp_path):
    contents = Contents(tmp_path)
    before, after = ReadContents(contents, "task-1"), ReadContents(contents, "task-1")
    before.add(b"whole")
    before.add(b"cut short")
    [packed] = tmp_path.iterdir()
    packed.write_bytes(packed.read_bytes()[:-3])
    after.add(b"later")
    after.unpack()
    assert {b"whole", b"later"} <= {file.read_bytes() for file in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("are_local", "size", "is_quick"), [(True, 10, True), (True, 2**17, False), (False, 10, False)]
)
def test_only_a_small_file_on_a_local_disk_is_read_without_a_thread(
    tmp_path, home, monkeypatch, are_local, size, is_quick
):
    monkeypatch.setattr(local_disks, "are_all_local", lambda: are_local)
    (tmp_path / "a").write_bytes(b"x" * size)
    assert Files(View.of(tmp_path), home).is_quick_to_read("a") == is_quick
