"""Agents and missions as 0.2.0 stored them, with their MCP servers' arguments in the events."""

from unittest.mock import patch

from missionlog.domain.workspace import server_arguments


def start_with_arguments_in_the_log(server, workspace, agent, mission):
    """Saves the agent and starts a mission of it. Gives the mission's id."""
    with patch.object(server_arguments, "replaced_by_hashes", lambda profile, save: profile):
        server.client.save_agent(agent, workspace)
        return server.client_with("admin", workspace).start(mission | {"agent": agent["name"]}).id
