"""Which processes that share this data directory are alive, so that a killed one's leases need not be waited out."""

import secrets
import socket
from hashlib import sha256
from pathlib import Path

from cachetools import TTLCache
from filelock import FileLock, Timeout


class Presence:
    """Each process holds a file lock for as long as it lives. The kernel frees it, however the process ends."""

    def __init__(self, directory: Path, home_id: str) -> None:
        directory.mkdir(exist_ok=True)
        self._directory = directory
        self._prefix = "engine-" + sha256(f"{socket.gethostname()} {home_id}".encode()).hexdigest()[:6]
        self.name = f"{self._prefix}-{secrets.token_hex(3)}"
        self._lock = FileLock(directory / self.name, thread_local=False)
        self._lock.acquire()
        self._dead: TTLCache[str, bool] = TTLCache(1000, ttl=1)

    def is_dead(self, holder: str) -> bool:
        if holder == self.name or not holder.startswith(self._prefix) or not holder.replace("-", "").isalnum():
            return False
        dead = self._dead.get(holder)
        if dead is None:
            try:
                with FileLock(self._directory / holder, blocking=False):
                    (self._directory / holder).unlink()
                dead = True
            except Timeout:
                dead = False
            self._dead[holder] = dead
        return dead

    def leave(self) -> None:
        (self._directory / self.name).unlink(missing_ok=True)
        self._lock.release()
