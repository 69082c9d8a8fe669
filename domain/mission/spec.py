"""What a person asks for: the fields of a mission file, and of the agent that runs it."""

from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, ByteSize, FailFast, Field, TypeAdapter, model_validator

from missionlog.domain.mission.checks.run import RunCheck
from missionlog.domain.mission.files.given import GivenFiles
from missionlog.domain.mission.guest import Guest, NamedGuest
from missionlog.domain.mission.hosts import HostName
from missionlog.domain.mission.mcp_server import McpServer as McpServer
from missionlog.domain.mission.rubric import Rubric
from missionlog.domain.shared.counts import Count
from missionlog.domain.shared.fields import (
    MAX_PLAN_TASKS,
    MAX_SECONDS,
    Argument,
    Items,
    Iterations,
    JsonObject,
    Line,
    Moment,
    Name,
    Prose,
    Seconds,
    TaskKey,
    Text,
    Value,
    Variable,
)

Kind = Literal["goal", "mission", "batch", "research"]
Priority = Literal["low", "standard", "high", "critical"]
Worker = Literal["model", "shell", "external"]
ModelRole = Literal["planner", "worker", "evaluator", "summariser", "verifier", "classifier"]
GUEST_ROLES: tuple[ModelRole, ...] = ("planner", "worker", "evaluator")
Effort = Literal["low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
Workflow = Literal["synthesis", "recommendation", "drafting", "chat"]


class TaskSpec(Value):
    key: TaskKey
    title: Line | None = None
    prompt: Text = ""
    run: Argument | None = None
    depends_on: Items[TaskKey] = ()
    worker: Worker | None = None
    workflow: Workflow | None = None
    env: Items[Variable] = ()
    max_attempts: Annotated[int, Field(ge=1, le=100)] = 3
    timeout_s: Seconds = 3600
    not_before: Moment | None = None
    wait_for: Name | None = None


def _within_plan_limit(tasks: Any) -> Any:
    if isinstance(tasks, list) and len(tasks) > MAX_PLAN_TASKS:
        raise ValueError(f"a plan is limited to {MAX_PLAN_TASKS:,} tasks")
    return tasks


Tasks = Annotated[Items[TaskSpec], BeforeValidator(_within_plan_limit)]


def _within_reason(size: ByteSize) -> ByteSize:
    if not 10**6 <= size <= 10**15:
        raise ValueError("write a size from 1MB to 1000TB with its unit, such as 4GB")
    return size


Size = Annotated[ByteSize, AfterValidator(_within_reason)]


def _switch_or_hosts(network: Any) -> Any:
    """So that a malformed host is all that the error names, and not that a list is no boolean."""
    if isinstance(network, list | tuple):
        return _HOSTS.validate_python(network)
    is_one_host = isinstance(network, str) and "." in network
    return _HOSTS.validate_python([network]) if is_one_host else network


_HOSTS: TypeAdapter[tuple[str, ...]] = TypeAdapter(Items[HostName])


class Sandbox(Value):
    """What is opened to commands, beyond the working directory, and how much each task may use."""

    network: Annotated[bool | tuple[str, ...], BeforeValidator(_switch_or_hosts)] = False
    read: Items[Argument] = ()
    write: Items[Argument] = ()
    memory: Annotated[Size | None, Field(description="By default, three quarters of the machine's")] = None
    processes: Annotated[int | None, Field(ge=8, le=10**6, description="With threads. By default, 8,192")] = None
    disk: Annotated[Size | None, Field(description="By default, half of what is free")] = None


def _on_means_default(sandbox: Any) -> Any:
    return None if sandbox is True else sandbox


class Research(Value):
    repo: Argument
    score: Argument
    direction: Literal["minimize", "maximize"]
    holdout: Argument | None = None


class Defaults(Value):
    """The settings that an agent can preset and a mission can override."""

    priority: Priority = "standard"
    budget: Count = None
    strict_budget: bool = False
    max_iterations: Iterations = 20
    max_parallel: Annotated[int, Field(ge=1, le=MAX_PLAN_TASKS)] = 8
    evaluate_on: Literal["task", "idle"] = "task"
    eval_interval_s: Annotated[float, Field(ge=0, le=MAX_SECONDS)] = 30
    nudge_after_s: Seconds = 900
    worker: Worker = "model"
    evaluator: Literal["model", "external"] = "model"
    review: Annotated[bool, Field(description="An evaluator reads a model's changes before it is satisfied")] = True
    web: Annotated[bool | None, Field(description="Workers may search and fetch the web; null leaves it to a rule")] = (
        None
    )
    queue: Name = "default"
    notify: Name | None = None
    propose: bool = False


def _default_kind(given: dict[str, Any]) -> Kind:
    if given.get("research"):
        return "research"
    return "batch" if given.get("tasks") and not given.get("rubric") else "mission"


def _default_planner(given: dict[str, Any]) -> Literal["model", "repeat"]:
    tasks = given.get("tasks")
    return "repeat" if tasks and all(task.run for task in tasks) else "model"


class MissionSpec(Defaults):
    goal: Prose
    rubric: Rubric = ()
    tasks: Tasks = ()
    research: Research | None = None
    kind: Kind = Field(default_factory=_default_kind)
    planner: Literal["model", "external", "repeat"] = Field(default_factory=_default_planner)
    title: Line | None = None
    agent: Name = "default"
    model: Annotated[Line | None, Field(description="For every role, in place of the agent's models")] = None
    metadata: JsonObject = Field(default_factory=dict)
    workdir: Argument | None = None
    checkout: Annotated[Argument | None, Field(description="The checkout that `workdir` is a git worktree of")] = None
    files: GivenFiles = Field(default_factory=dict)
    sandbox: Annotated[
        Sandbox | Literal[False] | None,
        BeforeValidator(_on_means_default, json_schema_input_type=Sandbox | bool | None),
    ] = None
    setup: Annotated[Argument | None, Field(description="A command that installs what the project needs")] = None

    def worker_of(self, task: TaskSpec) -> Worker:
        return task.worker or ("shell" if task.run else self.worker)

    @property
    def may_need_sandbox(self) -> bool:
        """Whether it has, or can be planned to have, a model task whose commands are confined."""
        workers = {self.worker_of(task) for task in self.tasks}
        if not self.tasks or (self.planner != "repeat" and self.kind != "batch"):
            workers.add(self.worker)
        return "model" in workers and self.sandbox is not False

    @property
    def compares_with_start(self) -> bool:
        return any(criterion.compares_with_start for criterion in self.rubric)

    def host_powers(self, *, may_run: bool = False) -> list[str]:
        """What in here reaches the host, and so is for the host admin alone to give."""
        checks = [each.check for each in self.rubric if isinstance(each.check, RunCheck)]
        powers = {
            "a `run` command": not may_run and bool(checks or any(task.run for task in self.tasks)),
            "a check that has `read`": any(check.read for check in checks),
            "a `setup` command": self.setup is not None,
            "`env`": any(task.env for task in self.tasks) or any(check.env for check in checks),
            "a `workdir`": self.workdir is not None or self.checkout is not None,
            "a looser `sandbox`": self.sandbox is not None and self.sandbox != Sandbox(),
            "`research` commands": self.research is not None,
        }
        return [power for power, used in powers.items() if used]


class RoleSettings(Value):
    model: Line | None = None
    effort: Effort | None = None
    acp: NamedGuest = None


class Profile(Value):
    """An agent. A mission copies it at its start, so later edits change no running mission."""

    name: Name = "default"
    instructions: Text = ""
    model: Line | None = None
    small_model: Line | None = None
    roles: Annotated[dict[ModelRole, RoleSettings], FailFast()] = Field(default_factory=dict)
    fallback_model: Annotated[Line | None, Field(description="Is asked when a role's own model declines")] = None
    tools: Annotated[Items[Line], Field(description="Globs of the tools that it is given")] = ("*",)
    require_approval: Annotated[Items[Line], Field(description="Globs of tools that need approval")] = ()
    allow: Annotated[Items[Line], Field(description="Globs of MCP tools that need none")] = ()
    mcp_servers: Annotated[dict[Name, McpServer], FailFast()] = Field(default_factory=dict)
    acp: NamedGuest = None  # the worker
    defaults: Defaults = Field(default_factory=Defaults)
    missions_enabled: bool = True

    @model_validator(mode="after")
    def _guests_fit(self) -> Self:
        if any(settings.acp and role not in GUEST_ROLES for role, settings in self.roles.items()):
            raise ValueError("a guest can be only the planner, the worker or the evaluator")
        if self.mcp_servers and self.guest_for("worker"):
            raise ValueError("`mcp_servers` are tools of the built-in worker, and a guest brings its own")
        if self.limits_tools and not all(guest.asks for guest in self.guests):
            raise ValueError("`tools` and `require_approval` cannot bind a guest that never asks for permission")
        return self

    @property
    def limits_tools(self) -> bool:
        return bool(self.require_approval) or "*" not in self.tools

    def guest_for(self, role: ModelRole) -> Guest | None:
        own = self.roles[role].acp if role in self.roles else None
        return own or (self.acp if role == "worker" else None)

    @property
    def guests(self) -> list[Guest]:
        return [guest for role in GUEST_ROLES if (guest := self.guest_for(role))]

    def pays_its_own_way(self, role: ModelRole) -> bool:
        guest = self.guest_for(role)
        return guest is not None and guest.sign_in is not None

    def model_for(self, role: ModelRole) -> str:
        usual = self.small_model if role in ("verifier", "classifier") else self.model
        return (role in self.roles and self.roles[role].model) or usual or ""

    @property
    def models(self) -> list[str]:
        """All that it may call, apart from a fallback that the provider names."""
        return list(dict.fromkeys(filter(None, [*map(self.model_for, get_args(ModelRole)), self.fallback_model])))

    def with_only(self, model: str) -> "Profile":
        roles = {role: settings.model_copy(update={"model": None}) for role, settings in self.roles.items()}
        return self.model_copy(update={"model": model, "small_model": model, "roles": roles})

    def has_tool(self, tool: str) -> bool:
        return _matches(tool, self.tools)

    def needs_approval(self, tool: str, *, from_mcp: bool = False) -> bool:
        return _matches(tool, self.require_approval) or (from_mcp and not _matches(tool, self.allow))


def _matches(tool: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(tool, glob) for glob in globs)
