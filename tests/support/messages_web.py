"""The Messages API's web tools, images and PDFs: what it refuses and counts, and the blocks that it sends."""

from base64 import b64decode, b64encode
from io import BytesIO
from uuid import uuid4

from anthropic import types
from PIL import Image
from pypdf import PdfReader

TOOLS = {"web_search_20250305": types.WebSearchTool20250305Param, "web_fetch_20250910": types.WebFetchTool20250910Param}
BLOCKS = {
    "server_tool_use": types.ServerToolUseBlockParam,
    "web_search_tool_result": types.WebSearchToolResultBlockParam,
    "web_fetch_tool_result": types.WebFetchToolResultBlockParam,
}
RESULTS = ("web_search_tool_result", "web_fetch_tool_result")
IMAGE_TYPES = {"PNG": "image/png", "JPEG": "image/jpeg", "GIF": "image/gif", "WEBP": "image/webp"}
MAX_PAGES = 100  # and images, in one request
MEDIA_TOKENS = 1_500


def _sealed(url):
    return b64encode(url.encode()).decode()


def _used(name, arguments, found):
    id = f"srvtoolu_{uuid4().hex[:24]}"
    use = {"type": "server_tool_use", "id": id, "name": name, "input": arguments}
    return use, {"type": f"{name}_tool_result", "tool_use_id": id, "content": found}


def searched(query, *urls):
    """The call, and its result."""
    found = [{"type": "web_search_result", "url": u, "title": "A page", "encrypted_content": _sealed(u)} for u in urls]
    return _used("web_search", {"query": query}, found)


def fetched(url, text=None, led_to=None):
    """With no text, it fails."""
    page = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": text}}
    found = {"type": "web_fetch_result", "url": led_to or url, "content": page}
    failure = {"type": "web_fetch_tool_result_error", "error_code": "url_not_accessible"}
    return _used("web_fetch", {"url": url}, found if text else failure)


def billed(request, blocks):
    """The model reads the prompt again after each result, and the last count has the sum."""
    results = [block["type"] for block in blocks if block["type"] in RESULTS]
    if not results:
        return {}
    request.usage["input_tokens"] += len(results) * sum(request.usage.values())
    uses = {f"{name}_requests": results.count(f"{name}_tool_result") for name in ("web_search", "web_fetch")}
    return {"input_tokens": request.usage["input_tokens"], "server_tool_use": uses}


def media_in(block):
    parts = block["content"] if block.get("type") == "tool_result" and isinstance(block["content"], list) else []
    return [part for part in parts if part["type"] != "text"]


def faults(body):
    for number, tool in enumerate(body.get("tools", [])):
        if "type" in tool and (unknown := tool.keys() - TOOLS[tool["type"]].__annotations__.keys()):
            yield f"tools.{number}.{min(unknown)}: Extra inputs are not permitted"
    said = [(each["role"], block) for each in body["messages"] for block in each["content"] if isinstance(block, dict)]
    yield from _pairing_faults(said, [tool["name"] for tool in body.get("tools", [])])
    yield from _media_faults([media for _, block in said for media in media_in(block)])


def _pairing_faults(said, tools):
    waiting = {}
    for role, block in said:
        if block["type"] == "server_tool_use":
            waiting[block["id"]] = block["name"]
        elif block["type"] in RESULTS:
            if not waiting.pop(block["tool_use_id"], None):
                yield f"messages.1: `{block['type']}` has no corresponding `server_tool_use` block"
            found = block["content"] if isinstance(block["content"], list) else []
            if any(page.get("encrypted_content") != _sealed(page["url"]) for page in found):
                yield "messages.1.content.0: Invalid `encrypted_content` in `search_result` block"
        elif waiting and role == "user" and block["type"] != "tool_result":
            yield "messages.1: a server tool use was found without a corresponding result block"
    yield from (
        f"a call is waiting, but no `{name}` tool was provided" for name in waiting.values() if name not in tools
    )


def _media_faults(media):
    pages, longest_side = 0, 2000 if len(media) > 20 else 8000
    for block in media:
        source = block["source"]
        try:
            content = BytesIO(b64decode(source["data"], validate=True))
            if block["type"] == "document":
                reader = PdfReader(content)
                pages += len(reader.pages)
                is_fit = not reader.is_encrypted and source["media_type"] == "application/pdf"
            else:
                image = Image.open(content)
                image.load()
                pages += 1
                is_small = max(image.size) <= longest_side and len(source["data"]) <= 5 * 2**20
                is_fit = is_small and IMAGE_TYPES.get(image.format) == source["media_type"]
        except Exception:
            is_fit = False
        if not is_fit:
            yield f"Could not process {block['type']}"
    if pages > MAX_PAGES:
        yield f"A maximum of {MAX_PAGES} images and PDF pages may be provided"
