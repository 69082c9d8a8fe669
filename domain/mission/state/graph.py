"""The task graph. Each change costs the same for the 10,000th task as for the first."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from itertools import chain, takewhile
from operator import itemgetter
from typing import NamedTuple

from immutables import Map
from msgspec import Struct

from missionlog.domain.mission.outcomes import Result
from missionlog.domain.mission.spec import TaskSpec, Worker
from missionlog.domain.mission.state.streak import Streak
from missionlog.domain.shared.choices import TaskStatus as TaskStatus
from missionlog.domain.shared.errors import NotFound
from missionlog.domain.shared.structs import replace

OPEN = frozenset({"pending", "running", "blocked"})
RECENT_TASKS = 50
ALARMS_A_PAGE = 512


class Directive(NamedTuple):
    """Something that a person said. `order` counts through the whole mission."""

    order: int
    text: str


def bytes_of(said: Iterable[Directive]) -> int:
    return sum(len(directive.text.encode()) for directive in said)


class Alarm(NamedTuple):
    at: datetime
    task: int


Alarms = tuple[tuple[Alarm, ...], ...]  # in order of time, in pages, so that a change copies one page and not all


def _toggled(alarms: Alarms, alarm: Alarm) -> Alarms:
    """Without the alarm if it is there, and otherwise with it."""
    number = max(bisect_right(alarms, alarm, key=itemgetter(0)) - 1, 0)
    page = alarms[number] if alarms else ()
    place = bisect_left(page, alarm)
    before, after = page[:place], page[place:]
    page = before + after[1:] if after[:1] == (alarm,) else (*before, alarm, *after)
    half = len(page) // 2
    pages = (page[:half], page[half:]) if len(page) > ALARMS_A_PAGE else (page,) if page else ()
    return alarms[:number] + pages + alarms[number + 1 :]


class Task(Struct, frozen=True, gc=False):
    number: int
    spec: TaskSpec
    worker: Worker
    iteration: int
    layer: int
    needs: tuple[int, ...]
    unmet: int  # how many of `needs` have not completed
    status: TaskStatus = "pending"
    attempts: int = 0
    mid_attempt: bool = False  # the next claim goes on with this attempt
    active_s: float = 0  # of this attempt
    until: datetime | None = None
    signal: str | None = None
    waits_for: str | None = None
    directives: tuple[Directive, ...] = ()
    progress: float | None = None
    streak: Streak | None = None
    result: Result | None = None
    error: str | None = None
    rejections: int = 0
    quality: float | None = None
    degraded: bool = False
    unverified_citations: tuple[str, ...] = ()
    tokens: int = 0
    cost: Decimal = Decimal(0)
    cost_cut_short: Decimal = Decimal(0)  # the part of it that was under way when the task was stopped
    unpriced: bool = False  # some of its usage has no price, and is not in `cost`
    started_at: datetime | None = None
    ended_at: datetime | None = None
    inherited: bool = False  # it was finished, and paid for, before the mission was forked

    @property
    def key(self) -> str:
        return self.spec.key

    @property
    def job(self) -> str:
        return f"task-{self.number}"

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def wakes_at(self) -> datetime | None:
        """If time is all that it waits for."""
        return self.until if self.status == "blocked" and not self.signal else None


class Graph(Struct, frozen=True, gc=False):
    tasks: Map[int, Task] = Map()
    newest: Map[str, int] = Map()
    dependants: Map[int, tuple[int, ...]] = Map()
    # For each kind of worker, a set of task numbers as the bits of an int: immutable, ordered and cheap.
    ready: dict[Worker, int] = {}
    alarms: Alarms = ()
    blocked: Map[int, None] = Map()
    listeners: Map[str, Map[int, None]] = Map()  # signal -> the tasks that have ever been blocked on it
    reporters: Map[str, int] = Map()  # metric -> the tasks that have reported it, as bits
    recent: tuple[int, ...] = ()
    open: int = 0
    running: int = 0
    completed: int = 0

    def __iter__(self) -> Iterator[Task]:
        return map(self.tasks.__getitem__, range(1, len(self.tasks) + 1))

    def current(self) -> list[Task]:
        """The newest task for each key, in the order of planning."""
        return [self.tasks[number] for number in sorted(self.newest.values())]

    def last_to_report(self, metric: str) -> list[Task]:
        """Of the tasks that are newest for their key, those of the latest iteration in which one reported it."""
        found: list[Task] = []
        left = self.reporters[metric]
        while left:  # from the last to be planned, so iterations never rise
            task = self.tasks[left.bit_length() - 1]
            if found and task.iteration != found[0].iteration:
                break
            if self.newest[task.key] == task.number:
                found.append(task)
            left ^= 1 << task.number
        return found[::-1]

    def named(self, key: str) -> Task:
        if key not in self.newest:
            raise NotFound(f"the mission has no task {key!r}")
        return self.tasks[self.newest[key]]

    def first_ready(self, worker: Worker) -> Task:
        bits = self.ready[worker]
        return self.tasks[(bits & -bits).bit_length() - 1]

    def chains(self) -> int:
        """How many chains of dependencies a greedy pass splits the tasks into. No more can ever run at once."""
        followed: set[int] = set()
        for task in self:
            followed.update([need for need in task.needs if need not in followed][:1])
        return len(self.tasks) - len(followed)

    def woken_by(self, now: datetime) -> list[Task]:
        rung = takewhile(lambda alarm: alarm.at <= now, chain.from_iterable(self.alarms))
        return [self.tasks[number] for number in sorted(alarm.task for alarm in rung)]

    def awaiting(self, signal: str) -> list[Task]:
        listeners = map(self.tasks.__getitem__, self.listeners.get(signal, ()))
        return [task for task in listeners if task.status == "blocked" and task.signal == signal]

    def put(self, task: Task) -> "Graph":
        """Store the task, and keep every index and count in step with it."""
        number, status = task.number, task.status
        old = self.tasks.get(number)
        was = old.status if old else None
        ready, alarms, recent = self.ready, self.alarms, self.recent
        blocked, listeners = self.blocked, self.listeners
        reporters = self.reporters
        if _is_ready(task) != (old is not None and _is_ready(old)):
            ready = dict(ready)
            if bits := ready.pop(task.worker, 0) ^ (1 << number):
                ready[task.worker] = bits
        tasks = self.tasks.set(number, task)
        if old and was == "blocked":
            blocked = blocked.delete(number)
            if old.wakes_at:
                alarms = _toggled(alarms, Alarm(old.wakes_at, number))
        if status == "blocked":
            blocked = blocked.set(number, None)
            if task.signal:
                listeners = listeners.set(task.signal, listeners.get(task.signal, Map()).set(number, None))
            if wakes_at := task.wakes_at:
                alarms = _toggled(alarms, Alarm(wakes_at, number))
        completes = status == "completed" and was != "completed"
        if completes:
            recent = (*recent[1 - RECENT_TASKS :], number)
            for metric in task.result.metrics if task.result else ():
                reporters = reporters.set(metric, reporters.get(metric, 0) | 1 << number)
        return Graph(
            tasks,
            self.newest if old else self.newest.set(task.spec.key, number),
            self.dependants,
            ready,
            alarms,
            blocked,
            listeners,
            reporters,
            recent,
            self.open + (status in OPEN) - (was in OPEN),
            self.running + (status == "running") - (was == "running"),
            self.completed + completes,
        )

    def place(self, task: Task, signals: Map[str, object], now: datetime) -> "Graph":
        """Store a task that is not running as pending, or as blocked while its signal or time is owed."""
        if task.signal is not None and task.signal in signals:
            task = replace(task, signal=None)
        waits = not task.unmet and (task.signal is not None or (task.until is not None and task.until > now))
        if waits:
            waits_for = task.waits_for or (f"signal {task.signal}" if task.signal else "its start time")
            return self.put(replace(task, status="blocked", waits_for=waits_for))
        if task.status != "pending":
            task = replace(task, status="pending", until=None, waits_for=None)
        return self.put(task)

    def plan(
        self,
        tasks: list[tuple[TaskSpec, Worker, int]],
        iteration: int,
        signals: Map[str, object],
        now: datetime,
    ) -> "Graph":
        """Add tasks, each given with its worker and layer."""
        first = len(self.tasks) + 1
        numbers = {spec.key: number for number, (spec, _, _) in enumerate(tasks, first)}
        graph, followers = self, dict[int, list[int]]()
        for number, (spec, worker, layer) in enumerate(tasks, first):
            needs = tuple([numbers.get(key) or self.newest[key] for key in dict.fromkeys(spec.depends_on)])
            unmet = [need for need in needs if need >= first or self.tasks[need].status != "completed"]
            for need in unmet:
                followers.setdefault(need, []).append(number)
            task = Task(
                number,
                spec,
                worker,
                iteration,
                layer,
                needs,
                len(unmet),
                until=spec.not_before,
                signal=spec.wait_for,
            )
            graph = graph.place(task, signals, now)
        dependants = self.dependants
        for need, waiting in followers.items():
            dependants = dependants.set(need, (*dependants.get(need, ()), *waiting))
        return replace(graph, dependants=dependants)

    def complete(self, task: Task, signals: Map[str, object], now: datetime) -> "Graph":
        graph = self.put(task)
        for number in self.dependants.get(task.number, ()):
            follower = graph.tasks[number]
            if follower.status == "pending":
                graph = graph.place(replace(follower, unmet=follower.unmet - 1), signals, now)
        return graph

    def downstream(self, task: Task) -> list[Task]:
        """The pending tasks that need this one, directly or not."""
        found: dict[int, Task] = {}
        frontier = [task.number]
        while frontier:
            for number in self.dependants.get(frontier.pop(), ()):
                if number not in found and self.tasks[number].status == "pending":
                    found[number] = self.tasks[number]
                    frontier.append(number)
        return list(found.values())


def _is_ready(task: Task) -> bool:
    return task.status == "pending" and not task.unmet
