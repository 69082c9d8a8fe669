"""Following a mission until it has ended, waits for an absent person, or the command is interrupted."""

import logging
import signal
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from rich.console import Group
from rich.live import Live

from missionlog.cli.local.connection import Connection
from missionlog.cli.local.driving import driving, exit_code, is_driven, print_dashboard, unless_too_late
from missionlog.cli.render import views
from missionlog.cli.render.report import diff_fields, report_ending, report_standstill
from missionlog.cli.render.terminal import console, print_json, print_prose, styled
from missionlog.cli.run.notes import Notes
from missionlog.cli.run.questions import LeftUnanswered, Question, question_of
from missionlog.client import ApiError, Unreachable
from missionlog.contracts.models import MissionView
from missionlog.domain.shared.wording import brief

SHORTEST_POLL_S, LONGEST_POLL_S = 0.02, 0.25
OUTAGE_S = 60
ROWS_AROUND_THE_TABLES = 14


@contextmanager
def catching_signals() -> Iterator[list[int]]:
    """The signals so far. They are only noted, so that none breaks into a request or a half-drawn view."""
    caught: list[int] = []
    numbers = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) != signal.SIG_IGN]
    usual = {number: signal.signal(number, lambda got, _: caught.append(got)) for number in (signal.SIGINT, *numbers)}
    try:
        yield caught
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


class _UnseenFaults(logging.Handler):
    """The engine logs to a file, which keeps the view whole, but a fault must not pass unseen."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.unseen: deque[str] = deque(maxlen=5)

    def emit(self, record: logging.LogRecord) -> None:
        self.unseen.append(brief(record.getMessage()))


class MissionWatcher:
    def __init__(
        self,
        connection: Connection,
        signals: list[int],
        *,
        as_json: bool = False,
        watches: bool = False,
        stays: bool = False,
    ) -> None:
        """One that `watches` leaves at Ctrl-C without pausing. One that `stays` waits for answers given elsewhere."""
        self._connection, self._client, self._signals = connection, connection.client, signals
        self._as_json, self._watches, self._stays = as_json, watches, stays
        self.output = console(stderr=as_json)
        self._can_ask = sys.stdin.isatty() and self.output.file.isatty() and not stays
        self._live: Live | None = None
        self._faults = _UnseenFaults()
        self._shown_version = self._told_version = 0
        self._shown_waits: list[str] = []
        self._warned: deque[str] = deque(maxlen=3)  # in an outage, a few warnings come again and again, in turn
        self._is_pausing = self._was_asked = False

    def follow(self, mission: MissionView, after: int = 0) -> int:
        """Tells what happens after a version, and at last the outcome. Gives the exit code."""
        notes, self._told_version = Notes(self._connection.location, mission.id), after
        with ExitStack() as stack:
            logging.root.addHandler(self._faults)
            stack.callback(logging.root.removeHandler, self._faults)
            stack.callback(self._clear_view)
            if not self._watches:
                notes.arrive()
                stack.enter_context(driving(self._connection, mission))
            print_dashboard(self._connection, self.output, mission.id)
            with suppress(LeftUnanswered):
                self._until_over(mission.id)
        mission = self._client.mission(mission.id)
        if mission.result:
            report_ending(self.output, mission, self._client)
        else:
            report_standstill(self.output, mission, self._connection, self._was_asked)
        if self._as_json:
            print_json(mission.model_dump(mode="json") | diff_fields(mission, self._client, notes))
        notes.leave()
        return 128 + self._signals[0] if self._signals and not mission.result else exit_code(mission)

    def _until_over(self, mission_id: str) -> None:
        pause_s = SHORTEST_POLL_S
        while True:
            began, version = time.monotonic(), self._shown_version
            is_driven_now = is_driven(self._connection, mission_id)  # first, as a driver leaves once it has settled
            mission = self._refresh(mission_id)
            pause_s = SHORTEST_POLL_S if mission.version != version else min(pause_s * 1.5, LONGEST_POLL_S)
            breather_s = min(3 * (time.monotonic() - began), 1)  # reading a huge mission takes its engine's time
            if mission.settled:
                return
            if self._signals:
                if self._is_time_to_leave(mission):
                    return
            elif question_of(mission) and self._can_ask:
                self._clear_view()
                self._was_asked = True
                Question(self._client, self.output, mission, lambda: bool(self._signals)).ask()
            elif not is_driven_now or (question_of(mission) and not self._stays and not self._is_at_work(mission)):
                return
            time.sleep(max(pause_s, breather_s))

    def _is_at_work(self, mission: MissionView) -> bool:
        """A guest keeps its job for a while when it asks for approval, and does nothing meanwhile."""
        if not (mission.jobs_running and mission.open_approvals and "worker" in mission.guests):
            return bool(mission.jobs_running)
        asking = {approval.task for approval in self._client.approvals(mission.id, "pending")}
        return len(mission.jobs_running) > sum(
            task.status == "running" and task.key in asking for task in mission.tasks
        )

    def _refresh(self, mission_id: str) -> MissionView:
        """A server or a database that restarts does not end the command."""
        deadline = time.monotonic() + OUTAGE_S
        while True:
            while self._faults.unseen:
                self._warn(f"{self._faults.unseen.popleft()} (see {self._connection.location.home / 'engine.log'})")
            try:
                mission = self._client.mission(mission_id)
                if mission.version != self._shown_version:
                    self._show(mission)
                elif mission.waiting_for != self._shown_waits:  # as when no event can be written
                    self._warn("\n".join(views.waits(mission)))
                self._shown_waits = mission.waiting_for
                return mission
            except (ApiError, Unreachable) as error:
                if getattr(error, "status", 503) != 503 or self._signals or time.monotonic() > deadline:
                    raise
                self._warn(f"{error}. Trying again for {OUTAGE_S} s.")

    def _warn(self, text: str) -> None:
        if not text:
            self._warned.clear()
        elif text not in self._warned:
            print_prose(self.output, styled(text, "yellow"))
            self._warned.append(text)

    def _show(self, mission: MissionView) -> None:
        if items := list(self._client.feed(mission.id, self._told_version)):
            print_prose(self.output, *map(views.feed_line, items))
            self._told_version = items[-1].version
        self._shown_version = mission.version
        if self.output.file.isatty():
            # A new one after each question: one that is started again erases the lines above it.
            self._live = self._live or Live(console=self.output, transient=True, auto_refresh=False)
            self._live.start()
            view = views.overview(mission, max(4, self.output.height - ROWS_AROUND_THE_TABLES))
            self._live.update(Group("", view), refresh=True)
        elif not question_of(mission) and not mission.jobs_running:
            self._warn("\n".join(views.waits(mission)))

    def _clear_view(self) -> None:
        if self._live:
            self._live.stop()
        self._live, self._shown_version = None, 0

    def _is_time_to_leave(self, mission: MissionView) -> bool:
        """One Ctrl-C pauses and lets running tasks finish. Anything else leaves at once, which hands them back."""
        if self._watches or self._signals[0] != signal.SIGINT:
            return True
        if self._is_pausing:
            return len(self._signals) > 1 or not self._is_at_work(mission)
        self._is_pausing = True
        is_at_work = self._is_at_work(mission)
        if not mission.open_approvals or is_at_work:  # otherwise it stands still already
            with unless_too_late():
                self._client.pause(mission.id, "Ctrl-C")
        if is_at_work:
            self._warn("Running tasks will finish first. Press Ctrl-C again to leave now.")
        return False
