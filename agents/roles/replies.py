"""What a recorded reply holds, and how it stopped."""

from missionlog.agents.providers import web
from missionlog.agents.providers.provider import THINKING, Block

CUT_OFF = ("max_tokens", "model_context_window_exceeded")
_DISCARDED = ("refusal", "schema_enforcement_failed")
_ENDED = ("end_turn", "stop_sequence")


def kept(reply: Block) -> list[Block]:
    """What goes back to the model. The API takes no message that ends in thinking."""
    content = [] if reply["stop_reason"] in _DISCARDED else reply["content"]
    end = len(content)
    while end and content[end - 1]["type"] in THINKING:
        end -= 1
    return list(content[:end])


def calls_in(reply: Block) -> list[Block]:
    return [block for block in kept(reply) if block["type"] == "tool_use"]


def text_of(reply: Block) -> str:
    return "".join(block["text"] for block in kept(reply) if block["type"] == "text")


def refusal_of(reply: Block) -> str:
    return "the model declined" + (f": {reply['stop_detail']}" if "stop_detail" in reply else " to answer")


def is_plain(reply: Block) -> bool:
    return reply["stop_reason"] in _ENDED and bool(kept(reply)) and not calls_in(reply)


def is_unfinished(reply: Block) -> bool:
    return reply["stop_reason"] in ("max_tokens", "pause_turn") and not calls_in(reply)


def is_idle(reply: Block) -> bool:
    return reply["stop_reason"] in CUT_OFF or not (calls_in(reply) or is_plain(reply) or web.used_in(kept(reply)))
