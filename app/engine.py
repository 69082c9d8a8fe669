"""The one place where the parts are wired together."""

import asyncio
import socket
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING, ClassVar, Self

from missionlog.agents.environment.host import Host, HostConfig
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.files.recorded_files import recover_merges
from missionlog.agents.job import Executor
from missionlog.agents.preflight import Preflight
from missionlog.agents.workplaces.leftovers import Leftovers
from missionlog.api.calls import Services
from missionlog.api.work import WorkServices
from missionlog.app.core import Core, Loop, keep_running, utc_now
from missionlog.app.executors import executors as usual_executors
from missionlog.app.executors import model_config
from missionlog.app.services import services_of
from missionlog.app.settings import ROLES, Role, Settings
from missionlog.commands.handlers.conversations import Conversations
from missionlog.commands.handlers.forks import Forks
from missionlog.commands.handlers.jobs import Jobs
from missionlog.commands.handlers.schedules import ScheduleCommands
from missionlog.commands.handlers.starts import Starts
from missionlog.commands.runtime.writer import Clock
from missionlog.consumers.erasure.eraser import Eraser
from missionlog.consumers.erasure.retention import Retention
from missionlog.consumers.files.directories import HostDirectories
from missionlog.consumers.files.purges import PurgeWatch
from missionlog.consumers.jobs.dispatcher import Dispatcher, DispatcherConfig
from missionlog.consumers.jobs.external_queues import ExternalQueues
from missionlog.consumers.jobs.fairness import Fairness
from missionlog.consumers.jobs.host_faults import HostFaults
from missionlog.consumers.jobs.parking import Parking
from missionlog.consumers.jobs.pool import Pool
from missionlog.consumers.jobs.presence import Presence
from missionlog.consumers.jobs.runner import Runner
from missionlog.consumers.jobs.sweeper import Sweeper
from missionlog.consumers.jobs.timers import Timers
from missionlog.consumers.jobs.volumes import Volume, VolumeWatch
from missionlog.consumers.jobs.wakeups import Listener, Wakeups
from missionlog.consumers.notifications.notifier import Notifier
from missionlog.consumers.schedules.scheduler import Scheduler
from missionlog.consumers.workspaces import counting
from missionlog.domain.mission.rules.due import Lane
from missionlog.domain.mission.spec import Sandbox
from missionlog.store.blobs import uploads
from missionlog.store.errors import Unavailable
from missionlog.store.log import search_index
from missionlog.store.tables import heartbeats, secret_values

if TYPE_CHECKING:
    from missionlog.app.cluster import KafkaParts
    from missionlog.app.traces import Traces

ROLE_OF_JOB: dict[str, Role] = {
    "plan": "planner",
    "summary": "planner",
    "classify": "planner",
    "task": "worker",
    "baseline": "worker",
    "checks": "worker",  # they need the files
    "evaluation": "evaluator",
}
HAND_BACK_S = 10


class Engine(Core):
    """The core, and all that works on missions. `async with` runs its roles."""

    traces: ClassVar["Traces | None"] = None  # one for the process, if it has a collector to export to

    def __init__(
        self,
        settings: Settings,
        roles: Collection[Role] = ROLES,
        *,
        own_missions_only: bool = False,
        executors: Mapping[Lane, Executor] | None = None,
        clock: Clock = utc_now,
    ) -> None:
        """A command that starts its own engine wants `own_missions_only`: those that it is given commands for.

        `executors` take the place of the usual ones for their lanes.
        """
        self.roles, self.is_for_one_command = frozenset(roles), own_missions_only
        self.volume = _volume_of(settings)
        host = _host_of(settings, self.volume)
        super().__init__(settings, clock, Preflight(host))
        self._leftovers = Leftovers(self.writer, settings.home)
        self.directories = HostDirectories(self.writer, settings.home, self.volume)
        self.starts = Starts(self.missions, self.directories)
        self.forks = Forks(self.missions, self.directories)
        self.eraser = Eraser(self.writer, self.projector, self.directories, settings.home)
        self.conversations = Conversations(self.missions)
        self.jobs = Jobs(self.missions.models.prices, self.conversations)

        self._scope: set[str] | None = set() if own_missions_only else None
        self._presence = Presence(settings.home / "engines", settings.kept_secret("id"))
        self.parking = Parking(self.database, clock)
        self.timers = Timers(self.writer, self.jobs, self.parking, self._presence.is_dead)
        self.host_faults = HostFaults(self.writer, settings.home)
        self.volume_watch = VolumeWatch(self.writer, self.projector, settings.lease_s)
        self.runner = Runner(self.writer, self.jobs, self._presence.name, self.host_faults)
        self.timers.spared = self.runner.leases
        config = DispatcherConfig(self._presence.name, self.volume, settings.lease_s)
        pools = self._pools({**usual_executors(model_config(settings), host), **(executors or {})})
        self.dispatcher = Dispatcher(
            config, pools, self.writer, self.runner, self.parking, self.host_faults, self._scope
        )
        self.fairness = Fairness(self.writer, self.dispatcher, settings.yield_s)
        self.external_queues = ExternalQueues(self.writer)

        # With Kafka, only it wakes the dispatcher, so that following the log cannot hide a dead consumer.
        self.uses_kafka = bool(settings.kafka) and not own_missions_only
        offers: list[Listener] = [self.external_queues.note] if "api" in self.roles else []
        self.wakeups = self._wakeups([self.dispatcher.note, *offers])
        self.log_wakeups = self._wakeups(offers) if self.uses_kafka else self.wakeups
        self.sweeper = Sweeper(self.writer, self.projector, self.wakeups, self.dispatcher, self.timers)
        self.writer.claimer = self.dispatcher
        self._works_or_serves = bool(pools) or "api" in self.roles
        if self._works_or_serves:  # elsewhere no timers run, so what is noted for them would pile up
            self.writer.listeners.append(self.wakeups.note)
        if self.traces:
            self.writer.on_commit.append(self.traces.note_commit)

        self._intake: list[asyncio.Task[None]] = []
        self.cluster: KafkaParts | None = None
        if self.uses_kafka:
            from missionlog.app import cluster  # here, so that a laptop never pays for loading kafka-python

            job_roles = [pool.role for pool in pools]
            self.cluster = cluster.KafkaParts(
                settings, job_roles, self.volume.name, self.database, self.follower, self.wakeups, self.projector
            )

    def services(self) -> Services:
        work = WorkServices(
            starts=self.starts,
            forks=self.forks,
            directories=self.directories,
            eraser=self.eraser,
            conversations=self.conversations,
            jobs=self.jobs,
            external_queues=self.external_queues,
            open_files=self.directories.open,
            catch_up=lambda: self.log_wakeups.catch_up(self.projector),
        )
        return replace(services_of(self), work=work)

    def _pools(self, executors: Mapping[Lane, Executor]) -> list[Pool]:
        executors = {lane: counting.if_there_is_room(self.missions.quotas, run) for lane, run in executors.items()}
        if self.traces:
            executors = {lane: self.traces.around(run) for lane, run in executors.items()}
        settings = self.settings
        slots = {
            "planner": settings.planner_slots,
            "worker": settings.worker_slots,
            "evaluator": settings.evaluator_slots,
        }
        return [
            Pool(role, {lane: run for lane, run in executors.items() if ROLE_OF_JOB[lane.kind] == role}, count)
            for role, count in slots.items()
            if role in self.roles
        ]

    def _wakeups(self, listeners: list[Listener]) -> Wakeups:
        return Wakeups(self.writer, self.parking, self.timers, listeners, self._scope)

    def _loops(self) -> list[Loop]:
        works, serves = bool(self.dispatcher.pools), "api" in self.roles
        loops = super()._loops()
        if self._works_or_serves:
            loops.append(partial(recover_merges, self.writer, for_jobs, self.settings.home))
            purges = PurgeWatch(self.database, self.repository, self.directories, self.settings.home)
            loops.append(partial(purges.run, self.follower))
            loops += [self.timers.run, partial(self.parking.run, self.wakeups.wake), self._tidy]
            loops.append(self._leftovers.run)
        if serves or (works and not self.uses_kafka):
            loops.append(partial(self.log_wakeups.follow, self.follower, self.projector))
        if works:
            loops += [self.runner.watch_for_stops, self.runner.renew_leases, self.fairness.run]
            loops.append(partial(self.host_faults.run, self.wakeups.wake))
        if self._works_or_serves and self._scope is None:
            loops.append(self.volume_watch.run)
        if works and self.settings.sweep_s and self._scope is None:
            loops.append(partial(self.sweeper.run, self.settings.sweep_s))
        if serves and self._scope is None:
            loops.append(partial(Scheduler(self.writer, ScheduleCommands(self.missions)).run, self.follower))
            retention = Retention(self.writer, self.projector, self.eraser, self.settings.receipt_days)
            loops.append(partial(retention.run, self.follower))
        if serves and (self._scope is None or not self.settings.database_url):  # a command may lack a cluster's key
            loops.append(partial(secret_values.encrypt_again, self.database, only_clear=True))
        if serves and self._scope is None:
            loops.append(partial(counting.count_for_defaults, self.writer, self.projector))
        if "projections" in self.roles:
            loops.append(partial(self.projector.run, self.follower))
            loops.append(partial(search_index.keep_up, self.database, self.follower))
        if "notifier" in self.roles:
            loops.append(Notifier(self.database, self.repository, self.follower, self.writer.clock).run)
        if self.cluster and "relay" in self.roles:
            loops.append(self.cluster.relay.run)
        return loops

    def _intake_loops(self) -> list[Loop]:
        """Those that draw work to this process. A drain ends them, so that other processes are offered it."""
        loops: list[Loop] = []
        if "worker" in self.roles and self._scope is None:
            loops.append(partial(self.volume_watch.announce, self.volume))
        if self.cluster and self.cluster.member:
            loops += [self.cluster.member.listen, self.cluster.member.wake]
        return loops

    async def _tidy(self) -> None:
        while True:
            await uploads.forget_expired(self.database, self.writer.clock())
            await asyncio.sleep(3600)
            await heartbeats.forget_expired(self.database, self.writer.clock() - timedelta(hours=1))

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        self._intake = [asyncio.create_task(keep_running(loop)) for loop in self._intake_loops()]
        return self

    async def why_not_ready(self) -> str | None:
        return "the process is stopping" if self.runner.is_draining else await self.host_faults.present()

    async def drain(self) -> None:
        """Take no new job, and give the model calls and commands that are under way their time to end."""
        self.dispatcher.is_open = False
        self._end_intake()
        with suppress(TimeoutError):
            async with asyncio.timeout(self.settings.drain_s):
                await self.runner.drain()

    def _end_intake(self) -> None:
        for task in self._intake:
            if not task.cancelling():  # a second cancel would cut short its leaving of the consumer group
                task.cancel()

    def begin_closing(self) -> None:
        """Claim nothing more, and end the requests that only wait."""
        self.dispatcher.is_open = False
        self.external_queues.close()
        super().begin_closing()

    async def __aexit__(self, *_: object) -> None:
        self.begin_closing()
        with suppress(TimeoutError, Unavailable):  # with the database down, the leases run out instead
            async with asyncio.timeout(HAND_BACK_S):
                await self.writer.submit(lambda tx: None)  # claims that are being written start their jobs first
                await self.runner.hand_back()
                if self.is_for_one_command:  # it may not have lived for a tick, and must free a killed run's leases
                    await self.timers.ring_due()
                await self._leftovers.clear()
        self._end_intake()
        await self._stop(*(running.task for running in self.runner.running.values() if running.task))
        await asyncio.gather(*self._intake, return_exceptions=True)
        self._presence.leave()
        await super().__aexit__()


def _host_of(settings: Settings, volume: Volume) -> Host:
    config = HostConfig(home=settings.home, volume=volume.name, path_of=volume.path_of)
    limits = Sandbox(memory=settings.tenant_memory, processes=settings.tenant_processes, disk=settings.tenant_disk)
    return Host(replace(config, tenant_path=settings.tenant_path or config.tenant_path, tenant_limits=limits))


def _volume_of(settings: Settings) -> Volume:
    new_directories = settings.home / "work"
    data_directory = sha256(b"data directory " + settings.kept_secret("id").encode()).hexdigest()[:16]
    if settings.volume or not settings.database_url:  # an SQLite file is on one host, whatever that is called today
        return Volume(settings.volume or "local", new_directories, data_directory)
    return Volume(socket.gethostname(), new_directories, data_directory, is_named_after_host=True)
