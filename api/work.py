"""The parts that routes need to start, change or hand out work, or to open its files."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from missionlog.agents.files.recorded_files import RecordedFiles
from missionlog.commands.handlers.conversations import Conversations
from missionlog.commands.handlers.directories import Directories
from missionlog.commands.handlers.forks import Forks
from missionlog.commands.handlers.jobs import Jobs
from missionlog.commands.handlers.starts import Starts
from missionlog.consumers.erasure.eraser import Eraser
from missionlog.consumers.jobs.external_queues import ExternalQueues
from missionlog.domain.mission.state.mission import Mission


@dataclass(frozen=True)
class WorkServices:
    starts: Starts
    forks: Forks
    directories: Directories
    eraser: Eraser
    conversations: Conversations
    jobs: Jobs
    external_queues: ExternalQueues
    open_files: Callable[[Mission], Awaitable[RecordedFiles]]  # on this host; a Conflict if they are on another
    catch_up: Callable[[], Awaitable[None]]  # tells the exchange what other processes have written
