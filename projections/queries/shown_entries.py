"""A session's entries as a transcript shows them: without the encoded bytes that only a model can read."""

from typing import Any

from missionlog.contracts.models import TranscriptEntry
from missionlog.domain.mission.session import Entry
from missionlog.domain.mission.state.mission import Mission
from missionlog.store.log.sessions import RecordedEntry


def show_entry(mission: Mission, session: str, recorded: RecordedEntry) -> TranscriptEntry:
    task = mission.task_of(recorded.job)
    return TranscriptEntry(
        session=session,
        number=recorded.number,
        job=recorded.job,
        task=task.key if task else None,
        task_number=task.number if task else None,
        time=recorded.time,
        kind=recorded.entry.kind,
        data=shown(recorded.entry),
    )


def shown(entry: Entry) -> Any:
    data = entry.data
    if entry.kind == "tool_result" and data and "media" in data:
        return data | {"media": [_without("data", media) for media in data["media"]]}
    if entry.kind == "reply" and data:
        return data | {"content": [_block_shown(block) for block in data["content"]]}
    return data


def _block_shown(block: dict[str, Any]) -> dict[str, Any]:
    """A web tool's result gains a `summary`: the addresses that it read, or its error."""
    if block["type"] not in ("web_search_tool_result", "web_fetch_tool_result"):
        return block
    found = block["content"]
    if isinstance(found, list):
        pages = [_without("encrypted_content", page) for page in found]
        return block | {"content": pages, "summary": "\n".join(page["url"] for page in pages) or "nothing was found"}
    if "url" in found and found["content"]["source"]["type"] == "base64":
        found = _without("content", found)
    return block | {"content": found, "summary": found.get("url") or found.get("error_code")}


def _without(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    return {each: value for each, value in fields.items() if each != name}
