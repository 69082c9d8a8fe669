"""A disk that can really be filled."""

import os
import subprocess

SIZE = 64 * 2**20


class SmallDisk:
    """A small file system over a directory. Only commands that are started behind the words of `through` see it."""

    def __init__(self, directory):
        self._hog = os.path.join(directory, "hog")
        mounted = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--size", str(SIZE), "--tmpfs", directory]
        # The file system lasts as long as this process, which ends when its input is closed.
        self._holder = subprocess.Popen(
            [*mounted, "sh", "-c", "echo $$; exec cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        pid = self._holder.stdout.readline().strip()
        self.through = ["nsenter", "--target", pid, "--mount"]
        if os.readlink(f"/proc/{pid}/ns/user") != os.readlink("/proc/self/ns/user"):
            self.through += ["--user", "--preserve-credentials"]

    def fill(self):
        filled = subprocess.run([*self.through, "dd", "if=/dev/zero", f"of={self._hog}", "bs=1M"], capture_output=True)
        assert b"No space left" in filled.stderr, filled.stderr

    def free(self):
        subprocess.run([*self.through, "rm", self._hog], check=True)

    def close(self):
        self._holder.communicate()
