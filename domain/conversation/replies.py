"""What the platform says in a conversation."""

from collections.abc import Sequence

from missionlog.domain.conversation.chat import FAMILY_OF, VERBS
from missionlog.domain.mission import events as e
from missionlog.domain.mission.feed import notice
from missionlog.domain.mission.rubric import Criterion
from missionlog.domain.mission.rules import budget, due
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.counts import in_words
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.wording import because, brief, counted

MOST_FAILURES = 5  # that are named when a run ends


def started_reply(mission: Mission) -> str:
    if mission.lifecycle.awaits_launch:
        return f"Planning “{mission.title}”. Nothing runs until you launch the plan."
    if mission.spec.kind == "batch":
        return f"Working on “{mission.title}”."
    ceiling = in_words(mission.spending.budget)
    limits = f"Up to {counted(mission.lifecycle.max_iterations, 'iteration')}, with {ceiling}."
    return f"Started “{mission.title}”. It is done when:\n{_listed(mission.rubric)}\n\n{limits}"


def no_such_command(written: str) -> str:
    families = [f"- `/{family} GOAL`, and `/{family} {'|'.join(verbs)}`" for family, verbs in VERBS.items()]
    as_text = "To send it as a message, begin with another word, or put it in quotes."
    return "\n".join([f"`{written}` is not a command, so nothing was done. The commands are:", *families, "", as_text])


def one_at_a_time(active: Mission) -> str:
    family = FAMILY_OF[active.spec.kind]
    return (
        f"“{active.title}” is still {active.status} here, and a conversation has one run at a time; "
        f"end it with `/{family} {'clear' if family == 'goal' else 'cancel'}`, or use another conversation"
    )


def no_run(family: str, latest: Mission | None) -> str:
    if latest and not latest.ending:
        other = FAMILY_OF[latest.spec.kind]
        return f"There is no /{family} run here. “{latest.title}” is a /{other} run: try `/{other} status`."
    rubric = "" if family == "goal" else ", then `Rubric:` and a list"
    return f"There is no /{family} run here. Start one with `/{family} GOAL`{rubric}."


def control_reply(verb: str, mission: Mission) -> str:
    title, family = f"“{mission.title}”", FAMILY_OF[mission.spec.kind]
    if verb == "budget":
        stuck = mission.pause and mission.pause.reason == "budget" and not mission.budget_is_spent
        return f"Budget: {budget.describe(mission)}." + (f" Answer `/{family} resume` to go on." if stuck else "")
    if mission.ending:
        finishing = f" {counted(mission.graph.running, 'running task')} will still finish."
        return f"{title} ended as {mission.status}." + (finishing if mission.graph.running else "")
    if mission.lifecycle.proposed:
        return f"{title} is only proposed. Nothing runs until you launch the plan."
    if verb == "pause":
        return f"Paused {title}. Running tasks finish, and nothing new starts until `/{family} resume`."
    done = "The proposed rubric is now the rubric. " if verb == "accept" else ""
    if mission.pause:
        return f"{done}{title} is paused again ({mission.pause.reason}){because(mission.pause.detail)}."
    return f"{done}{title} goes on, in iteration {mission.iteration} of {mission.lifecycle.max_iterations}."


def status_reply(mission: Mission) -> str:
    status = f"paused ({mission.pause.reason})" if mission.pause else mission.status
    lines = [f"“{mission.title}” is {status}, in iteration {mission.iteration} of {mission.lifecycle.max_iterations}."]
    if mission.graph.tasks and mission.spec.kind != "goal":
        lines.append(f"Tasks: {mission.graph.completed} of {len(mission.graph.tasks)} completed.")
    if verdict := mission.verdict:
        lines.append(f"Last verdict: {verdict.verdict}{'' if verdict.final else ' (interim)'}. {verdict.explanation}")
        lines += _unmet(mission)
    else:
        lines.append("No verdict yet.")
    lines.append(f"Spend: {budget.describe(mission)}.")
    lines += [f"It waits for {wait}." for wait in due.waits_for(mission, mission.updated_at)[:3]]
    if mission.judging.proposal:
        lines.append(_proposed_rubric(mission, mission.judging.proposal))
    return "\n".join(line.strip() for line in lines)


def announcement(mission: Mission, event: Event) -> str | None:
    """What the platform adds to the mission's conversation for this event. The result waits for its summary."""
    if isinstance(event, e.MissionSettled) and mission.ending:
        ended = f"“{mission.title}” ended as {mission.ending.status}{because(mission.ending.reason)}"
        ended = "\n".join([ended, *_unmet(mission), *_failures(mission)])
        summary = mission.lifecycle.synthesis or mission.ending.result.summary
        return f"{summary}\n\n{ended}" if summary else ended
    told = notice(event)
    if told is None or told.kind == "ended":
        return None
    if isinstance(event, e.MissionProposed):
        tasks = [
            f"- {task.key}: {brief(task.spec.title or task.spec.prompt or task.spec.run or '', 100)}"
            + (f" (after {', '.join(task.spec.depends_on)})" if task.spec.depends_on else "")
            for task in mission.graph.current()[:30]
        ]
        return "\n".join([f"{told.text}, an edit or a cancel.", *tasks])
    if isinstance(event, e.MissionPaused):
        if mission.judging.proposal:
            return _proposed_rubric(mission, mission.judging.proposal)
        family = FAMILY_OF[mission.spec.kind]
        first = "Raise the budget, then answer" if event.reason == "budget" else "To go on, answer"
        return f"{told.text}. {first} `/{family} resume`."
    return told.text


def _unmet(mission: Mission) -> list[str]:
    """A verdict's sentences name criteria only by id."""
    unmet = {grade.id for grade in mission.verdict.criteria if not grade.met} if mission.verdict else set()
    named = [f"{each.id} ({brief(each.text, 200)})" for each in mission.rubric if each.id in unmet]
    return [f"Unmet: {'; '.join(named)}."] if named else []


def _failures(mission: Mission) -> list[str]:
    failed = [task for task in mission.graph.current() if task.status == "failed" and mission.status != "satisfied"]
    lines = [f"- Task {task.key} failed{because(task.error or '')}" for task in failed[:MOST_FAILURES]]
    more = len(failed) - len(lines)
    return [*lines, f"- and {more:,} more"] if more else lines


def _proposed_rubric(mission: Mission, proposal: e.RubricProposed) -> str:
    return (
        f"The evaluator proposes another rubric.\n\nPresent:\n{_listed(mission.rubric)}\n\n"
        f"Proposed:\n{_listed(proposal.rubric)}\n\nEvidence: {proposal.evidence}\n\n"
        "Answer `/mission accept`, `/mission reject [reason]`, or `/mission resume` to keep the present rubric."
    )


def _listed(rubric: Sequence[Criterion]) -> str:
    return "\n".join(f"- {criterion.describe()}" for criterion in rubric)
