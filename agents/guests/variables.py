"""The environment variables that a guest is given, beside those of any command."""

import json
from collections.abc import Mapping
from string import Template
from typing import Any

from missionlog.agents.environment.variables import variables_named
from missionlog.agents.providers.config import SHORTEST_SECRET, ModelConfig
from missionlog.domain.mission.guest import Guest


def lent_to(guest: Guest, config: ModelConfig) -> dict[str, str]:
    """The engine's variables that its profile names, apart from any that holds the job's key or the host's."""
    keys = [config.key, *variables_named(("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")).values()]
    keys = [key.strip() for key in keys if len(key.strip()) >= SHORTEST_SECRET]
    return {name: value for name, value in variables_named(guest.env).items() if not any(key in value for key in keys)}


def written_for(guest: Guest, fields: Mapping[str, str]) -> dict[str, str]:
    """Those whose values its profile gives, with each `${field}` filled in."""
    values = dict(guest.variables)
    if not guest.sign_in:
        values |= guest.gateway_variables | {"ANTHROPIC_BASE_URL": "${gateway}", "ANTHROPIC_API_KEY": "${key}"}
    filled = {name: _filled(value, fields) for name, value in values.items()}
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in filled.items()}


def _filled(value: Any, fields: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {_filled(name, fields): _filled(child, fields) for name, child in value.items()}
    if isinstance(value, list):
        return [_filled(child, fields) for child in value]
    return Template(value).safe_substitute(fields) if isinstance(value, str) else value
