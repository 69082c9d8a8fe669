"""Which secrets a workspace may keep."""

from missionlog.domain.shared.errors import Conflict, Invalid, NotFound
from missionlog.domain.shared.event import Event
from missionlog.domain.workspace.workspace import SecretRemoved, SecretSaved, Workspace

MODEL_KEY = "ANTHROPIC_API_KEY"
MAX_SECRETS = 200


def must_be_usable(name: str, value: str) -> None:
    """Every secret ends up in a header or a URL. A key that was read from a file often ends in a newline."""
    if not (value.strip() and value.strip().isascii() and value.strip().isprintable()):
        raise Invalid(f"value: give {name} as one line of ASCII, with no curly quotes")


def save(workspace: Workspace, name: str, value_id: str) -> list[Event]:
    if name not in workspace.secrets and len(workspace.secrets) >= MAX_SECRETS:
        raise Conflict(f"a workspace is limited to {MAX_SECRETS} secrets; remove one first")
    return [SecretSaved(name=name, value_id=value_id)]


def remove(workspace: Workspace, name: str) -> list[Event]:
    if name not in workspace.secrets:
        raise NotFound(f"no secret {name}")
    return [SecretRemoved(name=name)]
