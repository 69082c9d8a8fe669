"""The SDK's client for each place that serves Claude. The SDK finds each cloud's credentials in that cloud's way."""

import os
from contextlib import suppress
from typing import Any

import anthropic
import httpx2

from missionlog.agents.providers.anthropic.http import HttpClient
from missionlog.agents.providers.config import ModelConfig

API_URL = "https://api.anthropic.com"
CLOUDS: dict[str, Any] = {
    "bedrock": anthropic.AsyncAnthropicBedrock,
    "bedrock-mantle": anthropic.AsyncAnthropicBedrockMantle,
    "vertex": anthropic.AsyncAnthropicVertex,
    "foundry": anthropic.AsyncAnthropicFoundry,
}
REWRITE_THE_BODY = ("bedrock", "vertex")  # their clients move the model from the body to the address


def client_for(config: ModelConfig) -> anthropic.AsyncAnthropic:
    """The clouds' clients have the same `post`, and no `models`."""
    make = CLOUDS.get(config.provider, anthropic.AsyncAnthropic)  # a subclass would not look for a saved profile
    options: dict[str, Any] = {} if config.provider in CLOUDS else _anthropic_options(config)
    if config.provider == "bedrock":
        options["middleware"] = [_pass_on]  # with any middleware, the SDK turns AWS's frames into the usual events
    # The gate decides when to try again.
    client: anthropic.AsyncAnthropic = make(**options, max_retries=0, http_client=HttpClient())
    return client


async def _pass_on(request: Any, call_next: Any) -> Any:
    return await call_next(request)


def _anthropic_options(config: ModelConfig) -> dict[str, str]:
    address = {"base_url": config.base_url or API_URL}  # or the SDK takes an empty ANTHROPIC_BASE_URL for an address
    if config.signs_in and not config.key:
        return address if "ANTHROPIC_BASE_URL" in os.environ else {}  # a profile can have an address of its own
    # Given no key, the SDK would look for other credentials on this machine and send them to a local server.
    return address | {"auth_token" if config.key_is_token else "api_key": config.key or "none"}


def credentials_name(config: ModelConfig) -> str:
    if config.is_workspaces_key:
        return "the workspace's secret ANTHROPIC_API_KEY"
    if config.provider in CLOUDS:
        return f"the credentials for {config.provider}"
    if config.signs_in and not config.key:
        return "the profile or identity that the Anthropic SDK signs in with"
    return "ANTHROPIC_AUTH_TOKEN" if config.key_is_token else "ANTHROPIC_API_KEY"


def misconfigured(config: ModelConfig) -> str | None:
    if config.provider in CLOUDS:
        return None
    if not (config.key.isascii() and config.key.isprintable()):
        return f"set {credentials_name(config)} to the key alone, with no curly quotes or line breaks"
    if not config.base_url:
        return (
            None if config.key or config.signs_in else "set ANTHROPIC_API_KEY, or ANTHROPIC_BASE_URL for a local server"
        )
    with suppress(httpx2.InvalidURL):
        if httpx2.URL(config.base_url).scheme in ("http", "https"):
            return None
    return "set ANTHROPIC_BASE_URL to an address such as http://127.0.0.1:8080"
