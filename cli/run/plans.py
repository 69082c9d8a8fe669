"""A proposed plan as a file that a person edits."""

from missionlog.app import plain_yaml
from missionlog.app.documents import Document
from missionlog.contracts.bodies import NewPlan
from missionlog.contracts.models import MissionView
from missionlog.domain.mission.spec import TaskSpec
from missionlog.domain.shared.errors import Conflict


def as_yaml(mission: MissionView) -> str:
    if not mission.proposal:
        raise Conflict(f"the mission is {mission.status}, and proposes no plan; `missionlog tasks` lists its tasks")
    tasks = [task.model_dump(mode="json", exclude_defaults=True) for task in mission.proposal.tasks]
    return plain_yaml.written({"tasks": tasks})


def read(name: str) -> tuple[TaskSpec, ...]:
    return Document.read(name).validate(NewPlan).tasks
