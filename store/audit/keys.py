"""The signing keys of a data directory: one private key, and the public half of every key that it has had."""

import os
from collections.abc import Collection
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import FileLock

from missionlog.store.errors import Undecodable


def public_half(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes_raw().hex()


def trusted_keys(home: Path) -> set[str]:
    return {file.stem for file in (home / "keys").glob("*.pub")}


def private_key(home: Path, retired: Collection[str]) -> Ed25519PrivateKey:
    """The directory's key. A new one takes the place of one that is retired. This blocks."""
    folder = home / "keys"
    folder.mkdir(mode=0o700, exist_ok=True)
    file = folder / "private"
    with FileLock(folder / "lock", mode=0o600):
        if file.exists() and public_half(key := _read(file)) not in retired:
            return key
        key = Ed25519PrivateKey.generate()
        _write(folder / f"{public_half(key)}.pub", public_half(key))
        _write(file, key.private_bytes_raw().hex())
        return key


def _read(file: Path) -> Ed25519PrivateKey:
    try:
        return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(file.read_text()))
    except ValueError:
        raise Undecodable(
            "keys/private in the data directory is damaged; restore it, or delete it for a new key"
        ) from None


def _write(file: Path, text: str) -> None:
    """Whole or not at all."""
    draft = file.with_name("draft")
    with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as new:
        print(text, file=new, flush=True)
        os.fsync(new.fileno())
    draft.replace(file)
