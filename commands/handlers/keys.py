"""Signing keys. Private ones stay in their data directory, and the log says which are still in use."""

import asyncio
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from missionlog.commands.runtime import requests
from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.requests import Request
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.workspace.signing import SigningKey, SigningKeyAdded, SigningKeysRetired
from missionlog.store.audit.keys import private_key, public_half
from missionlog.store.log.streams import KEYS_STREAM


async def public_keys(writer: Writer) -> tuple[SigningKey, ...]:
    return (await writer.repository.get(KEYS_STREAM)).state or ()


async def signing_key(writer: Writer, home: Path) -> Ed25519PrivateKey:
    """This data directory's key, which is on record before it signs anything."""
    known = await public_keys(writer)
    key = await asyncio.to_thread(private_key, home, {each.public_key for each in known if each.retired_at})
    public = public_half(key)

    def add(tx: Tx) -> None:
        if all(each.public_key != public for each in tx.stream(KEYS_STREAM).state or ()):
            tx.emit(KEYS_STREAM, [SigningKeyAdded(public_key=public)])

    await writer.submit(add)
    return key


async def retire_keys(writer: Writer, request: Request) -> None:
    """Every process, on whichever host, makes a new key before it next signs."""
    request.actor.must_be_host_admin("rotate the signing keys")

    def retire(tx: Tx) -> None:
        tx.emit(KEYS_STREAM, [SigningKeysRetired()])

    await requests.submit(writer, request, retire)
