"""Commands on a mission. Each answers with the mission."""

from missionlog.api.calls import Operator, PathName, token_router
from missionlog.contracts import bodies as b
from missionlog.contracts.models import MissionView
from missionlog.domain.mission.spec import TaskSpec
from missionlog.projections.queries.detail import show

router = token_router(prefix="/missions/{mission_id}", tags=["steering"])


@router.post("/pause")
async def pause(call: Operator, mission_id: str, body: b.Reason = b.Reason()) -> MissionView:
    return show(await call.services.missions.pause(call.request, mission_id, body.reason or ""))


@router.post("/resume")
async def resume(call: Operator, mission_id: str, body: b.Reason = b.Reason()) -> MissionView:
    return show(await call.services.missions.resume(call.request, mission_id, body.reason or ""))


@router.post("/cancel")
async def cancel(call: Operator, mission_id: str, body: b.Cancel = b.Cancel()) -> MissionView:
    return show(await call.services.missions.cancel(call.request, mission_id, body.reason or "", body.cascade))


@router.post("/budget")
async def change_limits(call: Operator, mission_id: str, body: b.Limits) -> MissionView:
    limits = body.model_dump(exclude_unset=True)
    return show(await call.services.missions.change_limits(call.request, mission_id, **limits))


@router.post("/steer")
async def steer(call: Operator, mission_id: str, body: b.Steer) -> MissionView:
    return show(await call.services.missions.steer(call.request, mission_id, body.text))


@router.post("/signals/{name}")
async def send_signal(call: Operator, mission_id: str, name: PathName, body: b.Signal = b.Signal()) -> MissionView:
    return show(await call.services.missions.signal(call.request, mission_id, name, body.data))


@router.post("/rubric/accept")
async def accept_rubric(call: Operator, mission_id: str, body: b.Accept = b.Accept()) -> MissionView:
    return show(await call.services.missions.accept_rubric(call.request, mission_id, body.proposal_id))


@router.post("/rubric/reject")
async def reject_rubric(call: Operator, mission_id: str, body: b.Reject = b.Reject()) -> MissionView:
    return show(
        await call.services.missions.reject_rubric(call.request, mission_id, body.reason or "", body.proposal_id)
    )


@router.post("/launch")
async def launch(call: Operator, mission_id: str, body: b.Launch = b.Launch()) -> MissionView:
    return show(await call.services.missions.launch(call.request, mission_id, body.single_agent))


@router.put("/plan")
async def replace_plan(call: Operator, mission_id: str, body: b.NewPlan) -> MissionView:
    return show(await call.services.missions.replace_plan(call.request, mission_id, body.tasks))


@router.post("/tasks")
async def add_task(call: Operator, mission_id: str, task: TaskSpec) -> MissionView:
    return show(await call.services.missions.add_task(call.request, mission_id, task))


@router.post("/tasks/{key}/redirect")
async def redirect_task(call: Operator, mission_id: str, key: str, body: b.Redirect) -> MissionView:
    return show(await call.services.missions.redirect(call.request, mission_id, key, body.directive))


@router.post("/tasks/{key}/stop")
async def stop_task(call: Operator, mission_id: str, key: str, body: b.Reason = b.Reason()) -> MissionView:
    return show(await call.services.missions.stop_task(call.request, mission_id, key, body.reason or ""))
