"""Commands on a mission. Each answers with the mission, but does not repeat what was said to it before."""

from missionlog.api.calls import Caller, Operator, PathName, token_router
from missionlog.commands.messages import steering as commands
from missionlog.commands.messages.base import MissionCommand
from missionlog.contracts import bodies as b
from missionlog.contracts.models import MissionView
from missionlog.domain.mission.spec import TaskSpec
from missionlog.projections.queries.detail import NEWEST, show

router = token_router(prefix="/missions/{mission_id}", tags=["steering"])


@router.post("/pause")
async def pause(caller: Operator, mission_id: str, body: b.Reason = b.Reason()) -> MissionView:
    return await _send(caller, commands.PauseMission(mission_id, body.reason or ""))


@router.post("/resume")
async def resume(caller: Operator, mission_id: str, body: b.Reason = b.Reason()) -> MissionView:
    return await _send(caller, commands.ResumeMission(mission_id, body.reason or ""))


@router.post("/cancel")
async def cancel(caller: Operator, mission_id: str, body: b.Cancel = b.Cancel()) -> MissionView:
    return await _send(caller, commands.CancelMission(mission_id, body.reason or "", body.cascade))


@router.post("/budget")
async def change_limits(caller: Operator, mission_id: str, body: b.Limits) -> MissionView:
    limits = body.model_dump(exclude_unset=True)
    return await _send(caller, commands.ChangeLimits(mission_id, **limits))


@router.post("/steer")
async def steer(caller: Operator, mission_id: str, body: b.Steer) -> MissionView:
    return await _send(caller, commands.SteerMission(mission_id, body.text))


@router.post("/signals/{name}")
async def send_signal(caller: Operator, mission_id: str, name: PathName, body: b.Signal = b.Signal()) -> MissionView:
    return await _send(caller, commands.SendSignal(mission_id, name, body.data))


@router.post("/hosts")
async def allow_host(caller: Operator, mission_id: str, body: b.AllowedHost) -> MissionView:
    """Lets the mission's sandboxes reach one more host. An address, or an unusual port, takes the host admin."""
    return await _send(caller, commands.AllowHost(mission_id, body.host))


@router.post("/rubric/accept")
async def accept_rubric(caller: Operator, mission_id: str, body: b.Accept = b.Accept()) -> MissionView:
    return await _send(caller, commands.AcceptRubric(mission_id, body.proposal_id))


@router.post("/rubric/reject")
async def reject_rubric(caller: Operator, mission_id: str, body: b.Reject = b.Reject()) -> MissionView:
    return await _send(caller, commands.RejectRubric(mission_id, body.reason or "", body.proposal_id))


@router.post("/launch")
async def launch(caller: Operator, mission_id: str, body: b.Launch = b.Launch()) -> MissionView:
    return await _send(caller, commands.LaunchMission(mission_id, body.single_agent, body.based_on))


@router.put("/plan")
async def replace_plan(caller: Operator, mission_id: str, body: b.NewPlan) -> MissionView:
    return await _send(caller, commands.ReplacePlan(mission_id, body.tasks, body.based_on))


@router.post("/tasks")
async def add_task(caller: Operator, mission_id: str, task: TaskSpec) -> MissionView:
    return await _send(caller, commands.AddTask(mission_id, task))


@router.post("/tasks/{key}/redirect")
async def redirect_task(caller: Operator, mission_id: str, key: str, body: b.Redirect) -> MissionView:
    return await _send(caller, commands.RedirectTask(mission_id, key, body.directive, body.number))


@router.post("/tasks/{key}/stop")
async def stop_task(caller: Operator, mission_id: str, key: str, body: b.StopRequest = b.StopRequest()) -> MissionView:
    return await _send(caller, commands.StopTask(mission_id, key, body.reason or "", body.number))


async def _send(caller: Caller, command: MissionCommand) -> MissionView:
    return show(await caller.services.missions.send(caller.request, command), NEWEST)
