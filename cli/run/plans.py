"""A proposed plan as a file that a person edits. YAML is imported only for that, as most commands never need it."""

from missionlog.contracts.bodies import NewPlan
from missionlog.contracts.models import MissionView
from missionlog.domain.mission.spec import TaskSpec
from missionlog.domain.shared.errors import Conflict


def as_yaml(mission: MissionView) -> str:
    from missionlog.app import plain_yaml

    if not mission.proposal:
        raise Conflict(f"the mission is {mission.status}, and proposes no plan; `missionlog tasks` lists its tasks")
    tasks = [task.model_dump(mode="json", exclude_defaults=True) for task in mission.proposal.tasks]
    return plain_yaml.written({"tasks": tasks})


def read(name: str) -> tuple[TaskSpec, ...]:
    from missionlog.app.documents import Document

    return Document.read(name).validate(NewPlan).tasks
