"""What `verify` prints. Each function says whether all is well."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import ExitStack
from pathlib import Path

from missionlog.cli.commands.upkeep import open_store, progress_of
from missionlog.cli.render.terminal import say
from missionlog.domain.shared.wording import counted
from missionlog.projections.maintenance.soundness import StoreCheck
from missionlog.store.audit.checkpoint import losses, read_checkpoint
from missionlog.store.audit.export import ExportReader
from missionlog.store.audit.sealed import Broken, SealedReader
from missionlog.store.erasure.signers import TrustedSigners
from missionlog.store.log.database import Database

FAULTS_SHOWN = 100


def signer_of(file: SealedReader, trusted: Collection[str]) -> str:
    signed = f"Signed at {file.time:%Y-%m-%d %H:%M:%S %Z} by key {file.signer}"
    if trusted:
        return f"{signed}, which is trusted."
    return f"{signed}. The signer is unproven: anybody can sign a file, so give the key that you expect with --key."


def verify_export(path: Path, trusted: Collection[str]) -> bool:
    try:
        with path.open("rb") as file:
            export = ExportReader(file, trusted)
            for _ in export:
                pass
    except (Broken, OSError) as fault:
        say(f"FAILED: {path}: {fault.strerror if isinstance(fault, OSError) else fault}")
        return False
    assert export.mission
    held = f"{export.events:,} events, {export.blobs:,} blobs" + (
        f", {export.purged:,} purged" if export.purged else ""
    )
    say(f"Intact: mission {export.mission.id}, {export.mission.status} at version {export.mission.version} ({held}).")
    say(signer_of(export.file, trusted))
    return True


def verify_store(checkpoint: Path | None, trusted: Collection[str]) -> bool:
    with ExitStack() as stack:
        database, heads = stack.enter_context(open_store()), None
        if checkpoint:
            file = stack.enter_context(checkpoint.open("rb"))
            try:
                for _ in read_checkpoint(file, trusted):  # it is proved before the store is judged by it
                    pass
                file.seek(0)
                heads = read_checkpoint(file, trusted)
            except Broken as fault:
                say(f"FAILED: {checkpoint}: {fault}")
                return False
        signers = TrustedSigners(database, trusted)
        check = StoreCheck(database, signers)
        count = asyncio.run(_print_faults(_faults(database, check, signers, heads)))
    if count:
        say(f"FAILED: {count:,} found. `missionlog rebuild` mends views; the log and blobs need a backup.")
        return False
    say(f"Intact: {check.events:,} events in {check.streams:,} streams, {check.blobs:,} blobs, and the views.")
    if check.erasures:
        say(f"All that is erased is accounted for, by {counted(check.erasures, 'signed erasure')}.")
    if heads:
        say(f"All that the checkpoint names is still there. {signer_of(heads, trusted)}")
    return True


async def _faults(
    database: Database, check: StoreCheck, signers: TrustedSigners, heads: SealedReader | None
) -> AsyncIterator[str]:
    if heads:
        vouched: dict[str, int] = {}
        async for loss in losses(database, heads, vouched):
            yield loss
        await database.run(signers.go_by_checkpoint, vouched)
    with progress_of("Verifying") as progress:
        async for fault in check.faults(progress):
            yield fault


async def _print_faults(faults: AsyncIterator[str]) -> int:
    count = 0
    async for fault in faults:
        count += 1
        if count <= FAULTS_SHOWN:
            say(fault)
    return count
