"""Does a task's job: opens its environment, has an agent work in it, and merges what the agent has changed."""

from missionlog.agents.agent import Agent
from missionlog.agents.environment.base import Environment
from missionlog.agents.environment.host import Host
from missionlog.agents.files.contents import FilesError
from missionlog.agents.files.git import GitError
from missionlog.agents.job import Job
from missionlog.agents.research import Experiments
from missionlog.agents.workplaces.base import CallName
from missionlog.agents.workplaces.in_place import NotItsTurn
from missionlog.agents.workplaces.private import PrivateWorkplace
from missionlog.domain.mission.files.changes import FileConflict
from missionlog.domain.mission.outcomes import Done, Failed, Outcome
from missionlog.domain.mission.rules import tasks
from missionlog.domain.mission.session import Entry
from missionlog.store.errors import raise_if_host_fault

MERGE_ROUNDS = 8  # in one attempt
CONFLICTS_NAMED = 100
_ITS_OWN_DOING = ("repository", "rules", "unrecorded")  # these would come back if a command were run again


class TaskExecutor:
    def __init__(self, host: Host, agent: Agent) -> None:
        self._host, self._agent = host, agent

    async def __call__(self, job: Job) -> Outcome:
        try:
            async with self._host.environment(job) as environment:
                if job.mission.spec.research:
                    outcome = await Experiments(self._host, self._work)(job, environment)
                else:
                    outcome = await self._work_and_merge(job, environment)
                if tasks.is_over_with(job.mission, job.task, outcome):
                    environment.workplace.give_up()
                return outcome
        except NotItsTurn as turn:
            return turn.wait
        except (FilesError, GitError) as error:
            raise_if_host_fault(error.__cause__ or error)
            return Failed(error=str(error))

    async def _work(self, job: Job, environment: Environment) -> Outcome:
        outcome = await self._agent(job, environment)
        await environment.end_commands()
        environment.workplace.call = CallName()
        if news := await environment.workplace.record(thorough=True):
            await job.record(Entry("note", {"text": "\n".join(news)}))
        return outcome

    async def _work_and_merge(self, job: Job, environment: Environment) -> Outcome:
        workplace, is_command = environment.workplace, job.task.worker == "shell"
        if not isinstance(workplace, PrivateWorkplace):
            return await self._work(job, environment)
        kept = await _kept_result(job) if is_command and job.task.number in job.mission.files.first_of_task else None
        for _ in range(MERGE_ROUNDS):
            outcome, kept = kept or await self._work(job, environment), None
            if not isinstance(outcome, Done) or not tasks.is_accepted(job.mission, job.task, outcome):
                return outcome
            if is_command and workplace.recorded:
                await _keep_result(job, outcome)
            if not (conflicts := await workplace.merge()):
                return outcome
            if is_command and any(conflict.kind in _ITS_OWN_DOING for conflict in conflicts):
                return Failed(error=f"its changes cannot be merged:\n{_listed(conflicts)}", retry=False)
            # Told first: after a crash in between, the conflict comes up again, and is not taken for resolved.
            then = "The command is run again, on the files as they are now." if is_command else "They go back to it."
            text = f"The task's changes conflict with those of others. {then}\n{_listed(conflicts)}"
            await job.record(Entry("note", {"text": text, "conflicts": _listed(conflicts)}))
            await workplace.catch_up(keep_work=not is_command)
        return Failed(error=f"its changes were still in conflict after {MERGE_ROUNDS} tries:\n{_listed(conflicts)}")


def _listed(conflicts: list[FileConflict]) -> str:
    more = [f"and {len(conflicts) - CONFLICTS_NAMED:,} more"] if len(conflicts) > CONFLICTS_NAMED else []
    return "\n".join([*map(str, conflicts[:CONFLICTS_NAMED]), *more])


async def _keep_result(job: Job, done: Done) -> None:
    """So that a crash in the merge does not run the command again. A model's result is in its session already."""
    usage, job.last_usage = job.last_usage, None
    kept = {"text": "The command has ended, and its changes are merged next.", "merging": done.model_dump(mode="json")}
    await job.record(Entry("note", kept), usage=usage)


async def _kept_result(job: Job) -> Done | None:
    last = [entry.data for entry in (await job.session())[-1:] if entry.kind == "note"]
    return Done.model_validate(last[0]["merging"]) if last and "merging" in last[0] else None
