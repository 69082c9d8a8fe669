import pytest

from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.mission_files import MissionFiles
from tests.support.trees import FORTY_LINES, make_repository, read_tree, sh, work, write


@pytest.fixture
def merge(files, directory, log, open_copy):
    write(directory, {"a": FORTY_LINES, "b": "1\n", "gone/x": "2\n", ".gitignore": "*.db\n"})
    make_repository(directory)
    return lambda script: files.merge(work(open_copy(), script), log).changes


def test_only_the_missions_changes_are_committed(files, directory, merge):
    sh(directory, "sed -i 10s/.*/staged/ a; echo staged >> b; git add a b; sed -i 20s/.*/unstaged/ a; touch untracked")
    sh(directory, "git init -q nested")
    merged = merge(
        "sed -i 30s/.*/mission/ a; rm -r gone; touch gone x.db nested/y ':odd *'; chmod 700 gone; ln -s a link"
    )
    working = read_tree(directory)
    made = files.commit(merged, "Do the work", environment={})
    assert made.left_out == ["nested/y", "x.db"]
    assert sh(directory, "git log -1 --format='%H %an %s'") == f"{made.commit} Ada Do the work\n"
    assert sh(directory, "git show HEAD:a | grep -v line") == "mission\n"
    assert sh(directory, "git show :a | grep -v line") == "staged\nmission\n"
    assert sh(directory, "git ls-tree -r HEAD | cut -c1-6").split() == ["100644"] * 4 + ["100755", "120000"]
    assert sh(directory, "git status -s") == "MM a\nM  b\n?? nested/\n?? untracked\n"
    assert read_tree(directory) == working
    with pytest.raises(FilesError, match="nothing to commit"):
        files.commit(merged, "Again")


def test_a_new_branch_leaves_head_and_the_index_alone(files, directory, merge):
    merged = merge("echo 2 >> b")
    index = (directory / ".git/index").read_bytes()
    files.commit(merged, "Work", "topic", {"GIT_AUTHOR_NAME": "Grace"})
    assert (directory / ".git/index").read_bytes() == index
    assert sh(directory, "git log --format=%an main..topic; git show topic:b main:b") == "Grace\n1\n2\n1\n"


@pytest.mark.parametrize(
    ("before", "branch", "cause"),
    [
        ("echo mine > b", None, "changes to b build on work that is not in the last commit"),
        ("echo mine > b; git add b; echo 1 > b", None, "what you have staged"),
        ("touch .git/index.lock", None, "another git command"),
        ("git rev-parse HEAD > .git/MERGE_HEAD", None, "in the middle of a merge"),
        ("echo 'b filter=lfs' > .gitattributes", None, "filter 'lfs'"),
        ("rm -rf .git", None, "not in a git repository"),
        ("true", "main", "exists already"),
        ("true", "a..b", "not a valid name"),
    ],
)
def test_a_refusal_names_its_cause_and_moves_nothing(files, directory, merge, before, branch, cause):
    sh(directory, before)
    merged = merge("echo 2 >> b")
    state = "cat .git/refs/heads/* .git/index | cksum; ls .git || true"
    was = sh(directory, state)
    with pytest.raises(FilesError, match=cause):
        files.commit(merged, "Work", branch)
    assert sh(directory, state) == was


def test_a_first_commit_from_a_subfolder_with_converted_line_endings(home, directory, log):
    write(directory, {".gitattributes": "* text eol=crlf\n", "sub/.keep": ""})
    sh(directory, "git init -q; git config user.name Ada; git config user.email ada@example.org")
    files = MissionFiles(home, "default", "mission", directory / "sub")
    for script in ("printf '1\\r\\n' > a", "printf '2\\r\\n' >> a"):
        copy = files.open_copy(script)
        files.commit(files.merge(work(copy, script), log).changes, "Work")
        copy.close()
        sh(directory, "git add .gitattributes; git commit -qm attributes --allow-empty")
    assert sh(directory, "git status -s; git cat-file -s HEAD:sub/a") == "?? sub/.keep\n4\n"


def test_an_experiment_works_on_a_commit_with_the_projects_tools(files, directory, merge, open_copy):
    write(directory, {"b": "uncommitted", "node_modules/x": ""})
    copy = open_copy("experiment", commit="HEAD")
    assert directory / "node_modules" in [bind.target for bind in copy.binds()]
    tree = files.git_tree("HEAD", work(copy, "echo 2 >> b; touch x.db"))
    assert sh(directory, f"git diff --name-only HEAD {tree}; git show {tree}:b") == "b\n1\n2\n"
