"""Trees of files for tests, read and written without the code under test."""

import os
import stat
import subprocess
from pathlib import Path

FORTY_LINES = "".join(f"line {number}\n" for number in range(1, 41))


class ListLog:
    def __init__(self):
        self.merges = []

    def record(self, merge):
        self.merges.append(merge)

    def withdraw(self, merge):
        self.merges.remove(merge)

    def is_recorded(self, merge):
        return merge in self.merges

    @property
    def changes(self):
        return [change for merge in self.merges for change in merge.changes]


def write(root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode() if isinstance(text, str) else text)


def read_tree(root):
    """Each path's mode, and its bytes or link target."""
    found = {}
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in folders + names):
            mode = path.lstat().st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
            found[str(path.relative_to(root))] = (mode, content)
    return found


def sh(root, script):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(["sh", "-ec", script], cwd=root, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def make_repository(root):
    sh(root, "git init -qb main; git config user.name Ada; git config user.email ada@example.org")
    sh(root, "git add -A; git commit -q --allow-empty -m first")


def work(copy, script):
    sh(copy.path, script)
    return copy.changes()


def paths_of(changes):
    return [change.path for change in changes]
