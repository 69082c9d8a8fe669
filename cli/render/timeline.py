"""What `replay` prints. A mission on a server is exported first, so that it reads just as a file does."""

import sys
from collections.abc import Collection, Sequence
from functools import reduce
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from missionlog.cli.commands.ids import mission_id
from missionlog.cli.local.connection import connect
from missionlog.cli.render.actors import acting
from missionlog.cli.render.terminal import exact, in_utc, plain, print_json, say
from missionlog.cli.render.verifying import signer_of
from missionlog.domain.conversation.replies import status_reply
from missionlog.domain.mission.feed import feed_line
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Invalid
from missionlog.domain.shared.moments import moment_of, must_have_version
from missionlog.domain.shared.wording import brief
from missionlog.projections.views.approvals import show
from missionlog.store.audit.chain import apply
from missionlog.store.audit.export import ExportReader
from missionlog.store.audit.sealed import Broken
from missionlog.store.log import codec
from missionlog.store.log.codec import DecodedEvent


def from_file(path: Path, trusted: Collection[str]) -> list[DecodedEvent] | None:
    """None, if it does not verify."""
    try:
        with path.open("rb") as file:
            export = ExportReader(file, trusted)
            records = list(export)
    except Broken as fault:
        print(plain(f"FAILED: {path}: {fault}"), file=sys.stderr)
        return None
    print(signer_of(export.file, trusted), file=sys.stderr)
    return records


def from_server(mission: str) -> list[DecodedEvent]:
    with connect() as client, TemporaryFile() as file:
        file.writelines(client.export(mission_id(client, mission)))
        file.seek(0)
        return list(ExportReader(file, trusted=()))


def until(records: Sequence[DecodedEvent], at: str) -> list[DecodedEvent]:
    moment = moment_of(at, len(records), "--at")
    if isinstance(moment, int):
        return list(records[:moment])
    if moment < records[0].time:
        raise Invalid(f"--at: the mission had not started at {at}")
    return list(takewhile(lambda record: record.time <= moment, records))


def _state(records: Sequence[DecodedEvent]) -> Mission:
    mission: Mission = reduce(apply, records, None)
    return mission


def _text(record: DecodedEvent) -> str:
    event = record.event
    return feed_line(event) or f"{type(event).__name__} {brief(codec.dumps(event).decode())}"


def _who(record: DecodedEvent) -> str:
    return acting(record.actor, record.token.name, record.token.id) if record.token else record.actor


def _print_records(records: Sequence[DecodedEvent], as_json: bool) -> None:
    if as_json:
        return print_json([_as_json(record) for record in records])
    width = min(max(len(_who(record)) for record in records), 24)
    for record in records:
        cause = f"  (because of {record.cause.removeprefix(record.stream + '/')})" if record.cause else ""
        line = f"{record.version:>4}  {in_utc(record.time)}  {_who(record):<{width}}  {_text(record)}{cause}"
        say(line.replace("\n", " "))  # or a text could pass for a line of the record
    return None


def _as_json(record: DecodedEvent) -> dict[str, Any]:
    fields = record._asdict()
    return {
        "id": record.id,
        "type": type(record.event).__name__,
        "text": _text(record),
        "data": fields.pop("event"),
        **fields,
        "token": record.token._asdict() if record.token else None,
    }


def print_timeline(records: Sequence[DecodedEvent], everything: bool, as_json: bool) -> None:
    _print_records([record for record in records if everything or feed_line(record.event)], as_json)
    if not as_json:
        say(f"\nAt version {len(records)}: {status_reply(_state(records))}")


def print_causes(records: Sequence[DecodedEvent], version: int, as_json: bool) -> None:
    """From the request that began it down to the event."""
    must_have_version(version, len(records), "--why")
    chain, earlier = [records[version - 1]], {record.id: record for record in records[: version - 1]}
    while cause := earlier.pop(chain[-1].cause or "", None):
        chain.append(cause)
    _print_records(chain[::-1], as_json)


def print_approvals(records: Sequence[DecodedEvent], as_json: bool) -> None:
    mission = _state(records)
    approvals = [show(mission, approval) for approval in mission.people.approvals.values()]
    approvals.sort(key=lambda approval: (len(approval.id), approval.id))
    if as_json:
        return print_json(approvals)
    for each in approvals:
        decided = f" by {each.decided_by} at {in_utc(each.decided_at)}" if each.decided_at else ""
        say(f"{each.id}: {each.status}{decided}" + (f": {brief(each.reason, 500)}" if each.reason else ""))
        say(f"  asked at {in_utc(each.requested_at)}{f' by task {each.task}' if each.task else ''}, for {each.tool}")
        say(f"  payload sha256 {each.payload_hash}")
        say("  " + exact(each.payload).replace("\n", "\n  "))
    return None if approvals else say("No approval was asked for.")
