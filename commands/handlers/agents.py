"""Saving and removing agents."""

import secrets
from collections.abc import Iterable

from missionlog.commands.runtime.batch import Tx
from missionlog.domain.mission.spec import Profile
from missionlog.domain.workspace import server_arguments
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
