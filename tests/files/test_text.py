import os
import random
import zlib
from base64 import b85decode, b85encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from missionlog.domain.mission.files import base85, paths
from missionlog.domain.mission.files.blame import LineAuthors
from missionlog.domain.mission.files.changes import FileChange, FileVersion, inverse, net
from missionlog.domain.mission.files.diffs import BinaryHunk, as_git_sees, named_only, text_patch
from missionlog.domain.mission.files.lines import matching_lines
from tests.support.trees import FORTY_LINES, read_tree, sh, work, write


@given(st.binary() | st.text().map(str.encode) | st.just("\U0010fe80".encode()))
def test_any_name_is_unicode_and_gives_its_bytes_back(raw):
    assert paths.to_bytes(paths.from_bytes(raw).encode().decode()) == raw


@pytest.mark.parametrize(
    "path", ["", "/a", "../a", "a/../b", "a//b", "./a", "a/.git/x", ".GIT", "a\0", "x" * 256, "\udc80"]
)
def test_a_bad_path_is_refused(path):
    with pytest.raises(ValueError, match="path"):
        FileChange(path=path)


@pytest.mark.parametrize("content", [b"", b"a", b"\xff" * 20_000, random.Random(1).randbytes(50_001)], ids=len)
def test_base_85_is_the_standard_librarys(content):
    assert base85.encode(content) == b85encode(content, pad=True)


def test_a_binary_hunk_deflates_the_pieces_that_shrink():
    noise, hunk = random.Random(1).randbytes(50_000), BinaryHunk()
    pieces = [noise, bytes(500_000), noise[::-1], b"end"]
    patch = b"".join(map(hunk.add, pieces)) + hunk.end()
    assert zlib.decompress(b"".join(b85decode(line[1:]) for line in patch.split())) == b"".join(pieces)
    assert len(patch) < 3 * len(noise)


sides = st.sampled_from([None, *(FileVersion(kind="directory", mode=mode) for mode in (1, 2, 3))])
sequences = st.lists(st.builds(FileChange, path=st.sampled_from("ab"), before=sides, after=sides))


@given(sequences, sequences)
def test_net_changes_can_be_summed_in_parts_and_cancelled(early, late):
    assert net([*net(early), *late]) == net([*early, *late])
    assert net([*net(early), *inverse(net(early))]) == []


def test_git_applies_the_patch(files, directory, open_copy):
    dice = random.Random(1)

    def noise():
        return "".join(dice.choices(["a\n", "b\n", "\n", "c\r\n", "d\re\n", "f"], k=dice.randrange(40)))

    odd = ["a b", 'q"\\', "tab\tnew\nline", "é", os.fsdecode(b"\xe9"), "end ", *(f"n{n}" for n in range(60))]
    write(directory, {name: noise() for name in odd})
    write(directory, {"long": FORTY_LINES, "gone": "x", "void": "", "run me": "x", "file": "x\n", "latin": b"\xe9\n"})
    sh(directory, "ln -s a link")
    copy = open_copy()
    write(copy.path, {name: noise() for name in odd} | {"latin": b"\xe8\n"})
    script = (
        "sed -i '3d;9d;30s/.*/x/' long; rm gone void; chmod +x run*; ln -sf b link; ln -sf c file; mkdir d; : > d/e"
    )
    read = files.contents.read
    seen = [part for change in work(copy, script) for part in as_git_sees(change)]
    patch = b"".join(text_patch(each, read(each.before), read(each.after)) for each in seen)
    write(directory.parent, {"patch": patch})
    sh(directory, "git apply ../patch")
    assert read_tree(directory) == read_tree(copy.path)


@pytest.mark.parametrize("content", [b"\0", None])
def test_a_binary_or_large_file_is_only_named(content):
    change = FileChange(path="x", after=FileVersion(kind="file", mode=0o644, size=1, sha256="0" * 64))
    assert text_patch(change, None, content) is None
    assert named_only(change).endswith(b"Binary files /dev/null and b/x differ\n")


def test_texts_that_would_take_difflib_hours_are_compared():
    dice = random.Random(1)
    old, new = (dice.choices([b"0\n", b"1\n"], k=100_000) for _ in range(2))
    assert all(old[left] == new[right] for left, right in matching_lines(old, new).items())


def test_blame_names_who_last_changed_each_line():
    versions = [
        ("before", b"a\nb\nc\n"),
        ("one", b"a\nB\nc\n"),
        ("person", b"top\na\nB\nc\n"),
        ("two", b"top\nB\nc\nd"),
    ]
    file = LineAuthors()
    for author, content in versions:
        file.edit(content, author)
    assert (file.authors, file.lines) == (["person", "one", "before", "two"], [b"top\n", b"B\n", b"c\n", b"d"])
    file.restore(b"top\na\nb\nc\n")
    assert file.authors == ["person", "before", "before", "before"]
