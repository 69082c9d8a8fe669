"""Keeping the arguments of an agent's MCP servers beside the log, where only the host admin reads them."""

import secrets
from collections.abc import Iterable

from missionlog.commands.runtime.batch import Tx
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.mission.spec import Profile
from missionlog.domain.workspace import server_arguments
from missionlog.domain.workspace.workspace import Workspace
from missionlog.store.log import codec
from missionlog.store.log.streams import workspace_stream


def fit_for_the_log(tx: Tx, workspace: str, profile: Profile, earlier_blobs: Iterable[bytes] = ()) -> Profile:
    """With its servers' arguments moved to blobs. Arguments that are in one of the earlier blobs keep its hash."""
    if not server_arguments.are_in(profile):
        return profile
    earlier = {server_arguments.from_blob(blob): blob for blob in earlier_blobs}

    def save(args: tuple[str, ...]) -> str:
        blob = earlier.get(args) or server_arguments.to_blob(args, salt=secrets.token_hex(16))
        return tx.save_blob(workspace_stream(workspace), blob)

    return server_arguments.replaced_by_hashes(profile, save)


async def argument_blobs(writer: Writer, workspace: str, agent: str) -> list[bytes]:
    """Those of the agent as it is now, so that saving it again as it is records nothing."""
    stream = workspace_stream(workspace)
    present = ((await writer.repository.get(stream)).state or Workspace()).agents.get(agent)
    found = await writer.database.blobs(stream, server_arguments.hashes(present)) if present else {}
    return [blob for sha256, blob in found.items() if codec.hash_of(blob) == sha256]  # a save mends a damaged one
