"""A checkpoint: the head of every stream, as a sealed file. A chain cannot show that its own end is gone; this can."""

from collections.abc import AsyncIterator, Collection
from datetime import datetime
from typing import BinaryIO

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from missionlog.domain.mission.events import MissionErased
from missionlog.domain.workspace.workspace import WorkspaceErased
from missionlog.store.audit.sealed import SealedReader, Sealer
from missionlog.store.log import codec, walk
from missionlog.store.log.database import Database
from missionlog.store.log.streams import KEYS_STREAM, kind_of

_ERASURES = (MissionErased.__name__, WorkspaceErased.__name__)


async def write_checkpoint(database: Database, key: Ed25519PrivateKey, now: datetime) -> AsyncIterator[bytes]:
    sealer = Sealer(key, "/missionlog/checkpoints", "store", now)
    yield sealer.first("CheckpointBegan")
    async for page in walk.pages(database):
        last = {str(stored.originator_id): stored for stored in page}  # a stream may go on in the next line
        heads = {
            name: (stored.originator_version, codec.hash_in_chain(stored.state))
            for name, stored in last.items()
            if _lasts(name)
        }
        yield sealer.own("StreamHeads", data=heads)
    yield sealer.last()


def _lasts(stream: str) -> bool:
    """Receipts are pruned."""
    return kind_of(stream) != "request"


def read_checkpoint(file: BinaryIO, trusted: Collection[str]) -> SealedReader:
    return SealedReader(file, "CheckpointBegan", "a checkpoint", trusted)


async def losses(database: Database, checkpoint: SealedReader, vouched: dict[str, int]) -> AsyncIterator[str]:
    """What the store held at the checkpoint, and holds no longer.

    `vouched` is given the versions that the keys had then, and the streams that ended in an erasure.
    """
    for line in checkpoint:
        with checkpoint.understanding():
            heads = {str(name): (int(version), sha) for name, (version, sha) in line["data"].items() if _lasts(name)}
        before = {name: version - 1 for name, (version, _) in heads.items()}
        found = {
            (stored.originator_id, stored.originator_version): stored
            for stored in await database.run(database.recorder.select_after, before)
        }
        for name, (version, sha) in heads.items():
            if stored := found.get((name, version)):
                if name == KEYS_STREAM or stored.topic in _ERASURES:
                    vouched[name] = version
                if codec.hash_in_chain(stored.state) != sha:
                    yield f"event {codec.event_id(name, version)} or one before it was rewritten since the checkpoint"
            elif left := await database.run(_last_version, database, name):
                yield f"{name} had event {version} at the checkpoint, and was cut: its last event now is {left}"
            else:
                yield f"{name} was deleted since the checkpoint"


def _last_version(database: Database, stream: str) -> int:
    last = database.recorder.select_events(stream, desc=True, limit=1)
    return last[0].originator_version if last else 0
