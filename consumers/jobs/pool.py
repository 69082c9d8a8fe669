"""One role's slots in this process, and who holds them."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from missionlog.agents.job import Executor
from missionlog.consumers.jobs.fair_queue import FairQueue
from missionlog.consumers.jobs.runner import Running
from missionlog.domain.mission.rules.due import Lane

WAIT_BOUNDS_S = (0.01, 0.05, 0.25, 1, 2.5, 10, 60, 300)


class Waits:
    """How long one workspace's jobs have waited for a slot."""

    def __init__(self) -> None:
        self.counts = [0] * (len(WAIT_BOUNDS_S) + 1)  # up to each bound, and beyond the last
        self.total_s = 0.0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(WAIT_BOUNDS_S, seconds)] += 1
        self.total_s += seconds


@dataclass
class Pool:
    """One role: the jobs that it can do, and how many at once."""

    role: str
    executors: Mapping[Lane, Executor]
    slots: int
    queue: FairQueue = field(default_factory=FairQueue)
    running: dict[Running, str] = field(default_factory=dict)  # each with its workspace, oldest first
    held: Counter[str] = field(default_factory=Counter)  # by workspace
    queued_at: dict[str, float] = field(default_factory=dict)  # by stream, on the monotonic clock
    waits: defaultdict[str, Waits] = field(default_factory=lambda: defaultdict(Waits))
    at_limit: set[str] = field(default_factory=set)  # workspaces that wait for a slot of their own, or to be loaded
    asked: list[Running] = field(default_factory=list)  # to give a slot back, until one has
    extra_slots: int = 0  # for one claim

    @property
    def busy(self) -> int:
        return len(self.running)

    def take_slot(self, running: Running, workspace: str) -> None:
        self.running[running] = workspace
        self.held[workspace] += 1
        self.extra_slots = 0

    def free_slot(self, running: Running) -> None:
        workspace = self.running.pop(running)
        self.held[workspace] -= 1
        if not self.held[workspace]:
            del self.held[workspace]
        if self.asked:
            self.ask([])

    def ask(self, jobs: list[Running]) -> None:
        """These, and no others, hand themselves back before their next model call or command."""
        for running in self.asked:
            running.go_on()
        self.asked = jobs
        for running in jobs:
            running.job.is_draining = True
