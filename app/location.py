"""The settings that say where missionlog is. A command that finds a server needs no others, and so no Pydantic."""

import os
import re
import secrets
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Self

from platformdirs import user_data_path

from missionlog.domain.shared.errors import Invalid

PREFIX = "MISSIONLOG_"


def data_directory(given: str | Path | None) -> Path:
    return Path(given or user_data_path("missionlog")).expanduser().resolve()


def fault_of_token(token: str) -> str | None:
    fits_a_header = re.fullmatch(r"[!-~]([ -~]*[!-~])?", token)
    return None if fits_a_header else "write it in ASCII, with no space or line break around it"


@dataclass(frozen=True)
class Location:
    home: Path
    database_url: str | None = field(repr=False)
    url: str | None
    token: str | None = field(repr=False)

    @classmethod
    def from_environment(cls) -> Self:
        """As for `Settings`, a name may be in either case, and an empty variable is unset."""
        given = {name.upper(): value for name, value in os.environ.items() if value}
        home, database_url, url, token = (given.get(PREFIX + name) for name in ("HOME", "DATABASE_URL", "URL", "TOKEN"))
        if token and (fault := fault_of_token(token)):
            raise Invalid(f"{PREFIX}TOKEN: {fault}")
        return cls(data_directory(home), database_url, url, token)

    @property
    def database(self) -> str | Path:
        return self.database_url or self.home / "missionlog.db"

    @property
    def database_id(self) -> str:
        """It names the database without its password."""
        return sha256(str(self.database).encode()).hexdigest()

    def host_token(self) -> str:
        return self.token or self.kept_secret("token")

    def kept_secret(self, name: str) -> str:
        """A random value that is made once, and kept in the data directory for its owner alone."""
        self.make_home()
        file = self.home / name
        if file.exists() and (kept := file.read_text()).endswith("\n"):  # whole, so there is no need for the lock
            return kept.strip()
        from filelock import FileLock

        with FileLock(f"{file}.lock"):
            if not file.exists() or not file.stat().st_size:
                with open(file, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as new:
                    new.write(secrets.token_hex(32) + "\n")
            return file.read_text().strip()

    def make_home(self) -> None:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
