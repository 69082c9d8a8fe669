"""Which workers may search and fetch the web. A query or an address can carry off whatever its worker has read."""

from missionlog.domain.mission.rules import tasks
from missionlog.domain.mission.state.graph import Task
from missionlog.domain.mission.state.mission import Mission

TOOLS = ("web_search", "web_fetch")


def tools_of(mission: Mission, task: Task) -> list[str]:
    _, citations = tasks.CONTRACTS[task.spec.workflow or "chat"]
    return tools_for_citations(mission) if citations or mission.spec.web else []


def tools_for_citations(mission: Mission) -> list[str]:
    """The provider runs them at once, so one that needs approval is not given."""
    spec, profile = mission.spec, mission.profile
    if spec.web is False or (spec.web is None and _can_read_private_data(mission)):
        return []
    return [name for name in TOOLS if profile.has_tool(name) and not profile.needs_approval(name)]


def _can_read_private_data(mission: Mission) -> bool:
    spec = mission.spec
    is_lent = mission.profile.mcp_servers or any(guest.env or guest.read for guest in mission.profile.guests)
    return bool(spec.files or spec.host_powers() or mission.planning.host_commands or is_lent)


def passed_on(earlier: Mission, asked: bool | None) -> bool | None:
    """`web` for a fork or a continuation, which has the earlier mission's files but not the settings that gave them."""
    if asked is not None:
        return asked
    return False if earlier.spec.web is None and _can_read_private_data(earlier) else earlier.spec.web
