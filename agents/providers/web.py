"""The provider's own web search and fetch, which it runs in the middle of a reply."""

from collections.abc import Iterable, Sequence

from missionlog.agents.providers.provider import Block

# Later versions run code in a container of the provider's, which not every model or platform has.
_TYPES = {"web_search": "web_search_20250305", "web_fetch": "web_fetch_20250910"}
RESULTS = ("web_search_tool_result", "web_fetch_tool_result")
RESULT_TOKENS = 12_000  # a fetched page is cut to about this, and a search's results are taken to be no larger


def definitions(names: Iterable[str], uses: int) -> list[Block]:
    """`uses` is how often each may run in one reply."""
    more: dict[str, Block] = {"web_search": {}, "web_fetch": {"max_content_tokens": RESULT_TOKENS}}
    return [{"type": _TYPES[name], "name": name, "max_uses": uses, **more[name]} for name in names]


def uses_in(tools: Sequence[Block], name: str | None = None) -> int:
    return sum([tool["max_uses"] for tool in tools if "max_uses" in tool and name in (None, tool["name"])])


def most_input_with(tools: Sequence[Block], prompt_tokens: int) -> int:
    """After each use the model reads all again, and that is billed."""
    return sum(prompt_tokens + used * RESULT_TOKENS for used in range(uses_in(tools) + 1))


def used_in(content: Sequence[Block]) -> bool:
    return any(block["type"] in RESULTS for block in content)


def without_waiting_calls(content: Sequence[Block]) -> list[Block]:
    """A call that has no result yet is run at the start of the next reply."""
    answered = {block["tool_use_id"] for block in content if block["type"] in RESULTS}
    return [block for block in content if block["type"] != "server_tool_use" or block["id"] in answered]


def has_waiting_call(content: Sequence[Block]) -> bool:
    return len(without_waiting_calls(content)) < len(content)


def texts_read(content: Sequence[Block]) -> dict[str, str]:
    """By address: a fetched page's text, or the title of one that a search found, as the rest of that is encrypted."""
    texts: dict[str, str] = {}
    for block in content:
        if block["type"] == "web_search_tool_result" and isinstance(block["content"], list):  # or it is an error
            texts |= {found["url"]: found.get("title", "") for found in block["content"]}
        elif block["type"] == "web_fetch_tool_result" and "url" in block["content"]:
            source = block["content"]["content"]["source"]
            texts[block["content"]["url"]] = source["data"] if source["type"] == "text" else "[a PDF]"
    return texts


def pages_read(contents: Iterable[Sequence[Block]]) -> list[str]:
    """In a conversation's replies. A page that has moved counts under both of its addresses."""
    blocks = [block for content in contents for block in content]
    answered = {block["tool_use_id"] for block in blocks if texts_read([block])}
    asked = [block["input"].get("url", "") for block in blocks if block.get("id") in answered]
    return [*texts_read(blocks), *asked]
