"""The planner: from the goal and what has happened so far to the next tasks."""

from pydantic import BaseModel, Field, ValidationError

from missionlog.agents.environment.host import Host
from missionlog.agents.job import Job
from missionlog.agents.providers.gateway import Gateway
from missionlog.agents.providers.provider import Block
from missionlog.agents.roles import briefs
from missionlog.agents.roles.ask import Asker, NoAnswer
from missionlog.agents.roles.chat import Chat
from missionlog.agents.roles.eyes import Eyes
from missionlog.agents.roles.text import as_data, paragraphs, prompt, quoted, section
from missionlog.agents.tools.definitions import TOOLS
from missionlog.domain.mission.context_types import Context
from missionlog.domain.mission.outcomes import Plan
from missionlog.domain.mission.rules import web
from missionlog.domain.mission.spec import Workflow
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.explaining import explain


class PlannedTask(BaseModel):
    key: str = Field(description="Short and unique in this plan, such as fix-parser; no slashes")
    title: str = Field(default="", description="One line, for people")
    prompt: str = Field(default="", description="The worker's whole brief")
    depends_on: list[str] = Field(default_factory=list, description="Keys of tasks in this plan or an earlier one")
    run: str | None = Field(default=None, description="One of the allowed commands, to run instead of a worker")
    workflow: Workflow | None = None


class PlanAnswer(BaseModel):
    reply: str = Field(default="", description="Your approach, in a few sentences for the mission's owner")
    tasks: list[PlannedTask]
    complete: bool = Field(default=False, description="True, with no tasks, if nothing is left to do")


async def plan(job: Job, gateway: Gateway, host: Host, ask: Asker) -> Plan:
    context = await job.context()
    chat = await Chat.of(job, gateway)
    records = briefs.records_of(context, gateway.config)
    question = paragraphs(
        briefs.project(context, gateway.config, await host.facts(job)),
        _question(job.mission, context, gateway.config.facts.has_web),
    )
    async with Eyes(job, host, gateway.config) as eyes:
        answer = await ask(chat, "planner", question, records, PlanAnswer, eyes)
    tasks = [_task(job.mission, task) for task in answer.tasks]
    try:
        return Plan.model_validate({"tasks": tasks, "complete": answer.complete, "reply": answer.reply})
    except ValidationError as error:
        raise NoAnswer(f"the plan is not valid: {explain(error.errors())}") from None


def _question(mission: Mission, context: Context, has_web: bool) -> str:
    kind, profile = context["kind"], mission.profile
    tools = [*filter(profile.has_tool, TOOLS), *(f"those of the MCP server {name}" for name in profile.mcp_servers)]
    reading = " and ".join(web.tools_for_citations(mission)) if has_web or mission.spec.web else ""
    when = "It also has" if mission.spec.web else "In a task whose workflow needs citations, it also has"
    workers = {
        "model": f"A worker's tools are: {', '.join(tools) or 'none'}." + (f" {when} {reading}." if reading else ""),
        "external": "Workers are outside programs that receive the prompt.",
        "shell": "This mission has no workers, so every task needs one of the allowed commands.",
    }
    if profile.guest_for("worker"):
        workers["model"] = "Workers are coding agents with tools of their own."
    return paragraphs(
        section("instructions", context["instructions"]),
        briefs.objective(context),
        briefs.directives(context["steering"]),
        section("allowed_commands", "\n".join(map(as_data, context["allowed_commands"]))),
        prompt(f"planner_{kind}") if kind in ("batch", "research") else briefs.progress(context),
        f"{workers[mission.spec.worker]} Up to {context['max_parallel']} tasks run at once.",
        quoted("why_your_last_answer_was_no_plan", context["nudge"]),
        "Give the plan.",
    )


def _task(mission: Mission, task: PlannedTask) -> Block:
    """A command that is reused gets the variables that the host admin gave with it."""
    env = sorted(name for run, name in mission.planning.host_commands if run and run == task.run and name)
    return task.model_dump() | {"title": " ".join(task.title.split()) or None, "run": task.run or None, "env": env}
