"""A session's entries, as they go back to the model."""

from collections.abc import Sequence

from missionlog.agents.providers import web
from missionlog.agents.providers.gateway import size_of
from missionlog.agents.providers.provider import CHARS_A_TOKEN, Block
from missionlog.agents.roles.replies import kept
from missionlog.domain.mission.session import Entry

# One more result may come on top. The API takes 100 images or pages in a request, and on some platforms only 20 MB.
MAX_MEDIA_PAGES = 80
MAX_MEDIA_BYTES = 12 * 2**20
_WITHDRAWN = "\n[the provider refused to take this, so it is not shown]"


def blocks_of(entry: Entry) -> list[Block]:
    data = entry.data
    match entry.kind:
        case "prompt":
            return [{"type": "text", "text": data["text"]}]
        case "reply":
            return kept(data)
        case "tool_result":
            content = data["content"]
            if "media" in data:
                content = [{"type": "text", "text": content}, *map(_media_block, data["media"])]
            return [
                {"type": "tool_result", "tool_use_id": data["id"], "content": content, "is_error": data["is_error"]}
            ]
    return []


def _media_block(media: Block) -> Block:
    source = {"type": "base64", "media_type": media["media_type"], "data": media["data"]}
    return {"type": "image" if media["media_type"].startswith("image/") else "document", "source": source}


def size_in_prompt(entry: Entry) -> int:
    """In bytes of text. An image or a PDF counts as text of as many tokens, as its own bytes say nothing of those."""
    data = entry.data
    if "dropped_bytes" in data:
        return int(data["dropped_bytes"])
    if "media" in data:
        return size_of(data["content"]) + CHARS_A_TOKEN * sum(media["tokens"] for media in data["media"])
    size = size_of(data if "system" in data else blocks_of(entry))
    return min(size, CHARS_A_TOKEN * data["tokens"]) if data.get("tokens") else size


def drop_text(entry: Entry) -> None:
    """From a result in memory, which then cannot go back to the model."""
    if entry.kind == "tool_result":
        entry.data["dropped_bytes"] = size_in_prompt(entry)
        del entry.data["content"]
        entry.data.pop("seen", None)


def counted_tokens(entry: Entry) -> int:
    """Of the conversation up to a reply's end, or 0. The count of one that used the web sums several readings."""
    return entry.data["tokens"] if entry.kind == "reply" and not web.used_in(entry.data["content"]) else 0


def is_most_media(shown: Sequence[Block]) -> bool:
    pages, size = sum(media["pages"] for media in shown), sum(len(media["data"]) for media in shown)
    return pages > MAX_MEDIA_PAGES or size > MAX_MEDIA_BYTES


def withdrawal(refusal: str) -> Entry:
    text = f"The provider refused the request, so it is made again without its new images and PDFs: {refusal}"
    return Entry("note", {"text": text, "withdraws_media": True})


def revised_by(entry: Entry, last_turn: Sequence[Entry]) -> list[Entry]:
    """The last reply and what has followed it, once `entry` has come. No thinking is signed with these yet."""
    if "withdraws_media" in entry.data:
        return [_without_media(each) if "media" in each.data else each for each in last_turn]
    if entry.kind == "prompt":  # it ends the model's turn, and the API takes no ended turn with a call left waiting
        return [_without_waiting_calls(each) if each.kind == "reply" else each for each in last_turn]
    return list(last_turn)


def _without_media(result: Entry) -> Entry:
    data = {name: value for name, value in result.data.items() if name != "media"}
    return Entry(result.kind, data | {"content": data["content"] + _WITHDRAWN})


def _without_waiting_calls(reply: Entry) -> Entry:
    return Entry(reply.kind, reply.data | {"content": web.without_waiting_calls(reply.data["content"])})
