"""What a mission asks of a person: put at the terminal, or named as the commands that answer it."""

import os
import select
import shlex
import subprocess
import sys
import termios
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.text import Text

from missionlog.cli.render import views
from missionlog.cli.render.terminal import exact, styled
from missionlog.cli.run import plans
from missionlog.client import ApiError, Client
from missionlog.contracts.models import ApprovalView, MissionView
from missionlog.domain.shared.errors import Invalid

POLL_S = 0.3


class LeftUnanswered(Exception):
    """The person leaves the question open."""


class _NoLongerAsked(Exception):
    """The question was answered elsewhere, or the command was interrupted."""


def question_of(mission: MissionView) -> tuple[object, ...] | None:
    """What the mission waits for a person about. It compares equal for as long as that stays the same."""
    if mission.open_approvals:
        return ("approval", mission.open_approvals[0])
    if mission.proposal:
        return ("plan", mission.proposal)
    budget = mission.budget or mission.budget_credits
    return ("pause", mission.pause_reason, mission.rubric_proposal, budget) if mission.pause_reason else None


def answering_commands(mission: MissionView) -> list[str]:
    if mission.open_approvals:
        verbs = [f"approvals {mission.id}"]
        verbs += [f"{verb} {approval}" for approval in mission.open_approvals[:5] for verb in ("approve", "deny")]
    elif mission.proposal:
        verbs = [f"{verb} {mission.id}" for verb in ("launch", "plan", "cancel")]
    elif mission.pause_reason == "rubric_proposal":
        verbs = [f"{verb} {mission.id}" for verb in ("accept", "reject", "resume")]
    else:
        first = {
            "budget": f"budget {mission.id} COUNT",
            "stalled": f"steer {mission.id} TEXT",
            "credits": "credits grant AMOUNT",
        }
        verbs = [first[mission.pause_reason]] if mission.pause_reason in first else []
        verbs.append(f"resume {mission.id}")
    return [f"  missionlog {verb}" for verb in verbs]


def show_approval(output: Console, approval: ApprovalView) -> None:
    asker = f"Task {approval.task}" if approval.task else "A check"
    output.print(styled(f"{asker} asks to call {approval.tool} ({approval.id}) with:", "bold"))
    output.print(Text(exact(approval.payload)), soft_wrap=True)


def show_proposals(output: Console, mission: MissionView) -> None:
    if mission.proposal:
        output.print("", views.plan(mission.proposal), sep="\n")
    if proposed := mission.rubric_proposal:
        output.print("", views.rubric_proposal(mission.rubric, proposed.rubric, proposed.evidence), sep="\n")


class Question:
    def __init__(
        self, client: Client, output: Console, mission: MissionView, is_interrupted: Callable[[], bool] = lambda: False
    ) -> None:
        self._client, self._output, self._mission, self._is_interrupted = client, output, mission, is_interrupted

    def ask(self) -> None:
        """A refused answer is explained, and leaves the question open."""
        mission = self._mission
        try:
            if mission.open_approvals:
                self._approval()
            elif mission.proposal:
                self._plan()
            elif mission.pause_reason == "rubric_proposal":
                self._rubric()
            else:
                self._pause()
        except _NoLongerAsked:
            self._output.print()
        except (ApiError, Invalid) as refusal:
            self._output.print(styled(str(refusal), "red"))

    def _approval(self) -> None:
        for approval in self._client.approvals(self._mission.id, "pending"):
            if approval.id == self._mission.open_approvals[0]:
                self._output.print()
                show_approval(self._output, approval)
                if self._choose("yes, run it", "no") == "yes":
                    self._client.approve(approval.id)
                else:
                    self._client.deny(approval.id, self._line("Why not? The agent is told:"))

    def _plan(self) -> None:
        client, mission = self._client, self._mission
        show_proposals(self._output, mission)
        match self._choose("launch", "edit", "single agent instead", "cancel"):
            case "launch":
                client.launch(mission.id)
            case "edit":
                self._edit_plan()
            case "single":
                client.launch(mission.id, single_agent=True)
            case "cancel":
                client.cancel(mission.id)

    def _edit_plan(self) -> None:
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        with TemporaryDirectory() as folder:
            file = Path(folder, "plan.yaml")
            file.write_text(plans.as_yaml(self._mission))
            while subprocess.run(f"{editor} {shlex.quote(str(file))}", shell=True).returncode == 0:
                try:
                    self._client.replace_plan(self._mission.id, plans.read(str(file)))
                    return
                except (ApiError, Invalid) as refusal:
                    self._output.print(styled(str(refusal), "red"))
                if self._choose("edit again", "drop the edit") == "drop":
                    return

    def _rubric(self) -> None:
        client, mission = self._client, self._mission
        proposal_id = mission.rubric_proposal.proposal_id if mission.rubric_proposal else None
        show_proposals(self._output, mission)
        match self._choose("accept it", "keep the present rubric and go on", "reject it and end the mission"):
            case "accept":
                client.accept_rubric(mission.id, proposal_id)
            case "keep":
                client.resume(mission.id)
            case "reject":
                client.reject_rubric(mission.id, self._line("Why?"), proposal_id)

    def _pause(self) -> None:
        client, mission = self._client, self._mission
        self._output.print(Text(f"\nIt is paused ({mission.pause_reason}). What now?", "bold"))
        first = "budget: set a new one" if mission.pause_reason == "budget" else "steer: say what to do differently"
        choice = self._choose(first, "resume", "cancel")
        if choice == "cancel":
            client.cancel(mission.id)
            return
        if choice == "budget":
            client.set_budget(mission.id, self._line("In all, such as 4M (tokens), $10 or none:"))
        elif choice == "steer":
            client.steer(mission.id, self._line("Tell it:"))
        client.resume(mission.id)

    def _choose(self, *choices: str) -> str:
        """Gives the first word of the choice, which can be typed as any start of it."""
        choices = (*choices, "quit for now")
        words = [choice.split()[0].rstrip(":,") for choice in choices]
        for choice in choices:
            self._output.print(Text.assemble((f"  [{choice[0]}]", "bold cyan"), choice[1:]))
        while True:
            typed = self._line(f"{'/'.join(word[0] for word in words)}?").lower()
            chosen = next((word for word in words if typed and word.startswith(typed)), None)
            if chosen == "quit":
                raise LeftUnanswered
            if chosen:
                return chosen

    def _line(self, prompt: str) -> str:
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before the question is no answer to it
        self._output.print(Text(prompt, "bold"), end=" ")
        while not select.select([sys.stdin], [], [], POLL_S)[0]:
            now_asked = question_of(self._client.mission(self._mission.id))
            if self._is_interrupted() or now_asked != question_of(self._mission):
                raise _NoLongerAsked
        if not (line := os.read(sys.stdin.fileno(), 2**16)):
            self._output.print()
            raise LeftUnanswered
        return line.decode(errors="replace").strip()
