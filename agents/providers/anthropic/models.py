"""What a model can take: by the Models API where there is one, and otherwise by its name."""

import re
from contextlib import suppress
from difflib import get_close_matches
from typing import Any
from urllib.parse import quote

import anthropic

from missionlog.agents.providers.config import ModelFacts
from missionlog.domain.mission.outcomes import ProviderRefused
from missionlog.domain.mission.spec import EFFORTS

LOOKUP_TIMEOUT_S = 10
NAMES_FALLBACKS = "server-side-fallback-2026-07-01"  # without this beta, the answer leaves the fallback models out
_VERSION = re.compile(r"claude-[a-z]+-(\d)(?:-(\d)(?!\d))?")


async def described(client: anthropic.AsyncAnthropic, model: str) -> Any:
    headers = {"anthropic-beta": NAMES_FALLBACKS}
    path = f"/v1/models/{quote(model, safe='')}"
    return await client.get(path, cast_to=object, options={"headers": headers, "timeout": LOOKUP_TIMEOUT_S})


def facts_in(description: Any, model: str) -> ModelFacts | ProviderRefused:
    """A local server may answer in another shape, or with a page."""
    if _field(description, "lifecycle") == "retired":
        return ProviderRefused(error=f"the provider has retired model {model!r}; name another")
    limits = [_field(description, name) for name in ("max_tokens", "max_input_tokens")]
    max_tokens, context_tokens = (limit if isinstance(limit, int) and limit > 0 else None for limit in limits)
    if not isinstance(capabilities := _field(description, "capabilities"), dict):
        return ModelFacts(max_tokens, context_tokens)

    def supports(*path: str) -> bool:
        return _field(capabilities, *path, "supported") is True

    return ModelFacts(
        max_tokens,
        context_tokens,
        efforts=tuple(level for level in EFFORTS if supports("effort", level)),
        thinks=supports("thinking", "types", "adaptive"),
        edits_context=supports("context_management", "clear_tool_uses_20250919"),
        has_cache=True,
        has_web=supports("server_tools", "web_search"),
        takes_images=supports("image_input"),
        takes_pdfs=supports("pdf_input"),
        fallback=next(iter(_field(description, "allowed_fallback_models") or ()), None),
    )


def facts_by_name(model: str) -> ModelFacts:
    """The least that any Claude model of its generation takes."""
    named = _VERSION.search(model)
    version = (int(named[1]), int(named[2] or 0)) if named else (0, 0)
    if version < (4, 5):
        return ModelFacts()
    return ModelFacts(max_tokens=64_000, thinks=version >= (4, 6), has_cache=True, takes_images=True, takes_pdfs=True)


async def unknown_model(client: anthropic.AsyncAnthropic, model: str) -> ProviderRefused | None:
    """For a model whose lookup gave 404. That proves nothing unless the server can describe other models."""
    with suppress(anthropic.APIError, LookupError, TypeError):
        listed: Any = await client.get("/v1/models?limit=100", cast_to=object, options={"timeout": LOOKUP_TIMEOUT_S})
        names = [row["id"] for row in listed["data"] if row["type"] == "model"]
        if model not in names and _field(await described(client, names[0]), "capabilities"):
            likely = ", ".join(get_close_matches(model, names) or names[:3])
            return ProviderRefused(error=f"the provider does not know model {model!r}; it has {likely}")
    return None


def _field(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
