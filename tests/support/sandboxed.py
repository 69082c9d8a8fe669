"""Missions whose commands are confined, or need approval, though no model is called."""


def start_sandboxed(server, *, tasks, **spec):
    """A model task is what makes a mission sandboxed. This one is stopped before it starts, so no model is called."""
    idle = {"key": "model", "prompt": "Never starts", "wait_for": "never"}
    mission = server.client.start({"goal": "Run it", "planner": "repeat", "tasks": [*tasks, idle], **spec})
    return server.client.stop_task(mission.id, "model")


def has_ended(mission):
    return mission.ended_at


def next_approvals(server, mission):
    server.wait(mission, lambda mission: mission.open_approvals)
    pending = server.client.approvals(mission.id, "pending")
    return {approval.payload["command"]: approval.id for approval in pending}
