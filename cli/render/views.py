"""How a mission looks in a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from missionlog.cli.render.cells import one_line, status
from missionlog.cli.render.terminal import clock, money, styled, table
from missionlog.contracts import models as m
from missionlog.domain.mission.assurance import Assurance
from missionlog.domain.mission.rubric import Criterion
from missionlog.domain.shared.wording import brief

_MOST_TELLING_FIRST = ("running", "blocked", "failed", "pending")
MOST_SENTENCES = 20


def feed_line(item: m.FeedItem) -> Text:
    return Text.assemble(
        (clock(item.time), "dim"), " ", styled(item.text, "bold yellow" if item.priority == "high" else "")
    )


def spend(mission: m.MissionCard) -> str:
    ceiling = f" of {mission.budget:,}" if mission.budget else ""
    cost = "cost unknown" if mission.credits is None else f"${money(mission.credits / 100)}"
    if mission.budget_credits:
        cost += f" of ${money(mission.budget_credits / 100)}"
    if isinstance(mission, m.MissionView) and (reported := mission.reported):
        cost += f"; by the guest's own report, {reported.tokens:,} tokens and ${money(reported.credits / 100)} more"
    return f"{mission.tokens_used:,}{ceiling} tokens, {cost}"


def overview(mission: m.MissionView, most_rows: int = 40, with_activity: bool = True) -> Group:
    """`most_rows` is the room for tasks and criteria together."""
    iteration = "" if mission.kind == "batch" else f", iteration {mission.iteration} of {mission.max_iterations}"
    parts: list[RenderableType] = [
        Text.assemble(styled(mission.title, "bold"), "  ", (mission.id, "dim")),
        Text.assemble(status(mission.status, mission.pause_reason), f"{iteration}, {spend(mission)}"),
    ]
    criteria = mission.rubric[: max(most_rows // 2, most_rows - len(mission.tasks))]
    tasks = _most_telling(mission.tasks, max(1, most_rows - len(criteria)))
    if tasks:
        done = sum(task.status == "completed" for task in mission.tasks)
        rows = [(_key(task), _task_status(task), one_line(task_note(task))) for task in tasks]
        parts += ["", table((f"Tasks {done}/{len(mission.tasks)}", "", ""), rows), *_more(mission.tasks, tasks)]
    if criteria:
        parts += ["", _criteria(mission, criteria), *_more(mission.rubric, criteria)]
    if with_activity and (activity := _activity(mission)):
        parts += ["", *(styled(line, "yellow") for line in activity)]
    return Group(*parts)


def _most_telling(tasks: Sequence[m.TaskView], most: int) -> list[m.TaskView]:
    rank = {name: index for index, name in enumerate(_MOST_TELLING_FIRST)}
    chosen = sorted(tasks, key=lambda task: rank.get(task.status, len(rank)))[:most]
    return sorted(chosen, key=lambda task: task.number)


def _more(every: Sequence[object], shown: Sequence[object]) -> list[Text]:
    return [Text(f"… and {len(every) - len(shown):,} more", "dim")] * (len(every) > len(shown))


def _key(task: m.TaskView) -> str:
    return brief(task.key, 30)


def _task_status(task: m.TaskView) -> Text:
    if task.status == "running" and task.progress is not None:
        return status(task.status, f"{task.progress:.0f}%")
    return status(task.status, "degraded" if task.degraded else None)


def task_note(task: m.TaskView) -> str:
    if task.result:
        return task.result.summary
    if task.status == "pending" and task.depends_on and not task.error:
        return f"after {', '.join(task.depends_on)}"
    return task.waiting_for or task.error or (task.title if task.title != task.key else task.prompt or task.run or "")


def _criteria(mission: m.MissionView, criteria: Sequence[Criterion]) -> Table:
    met = {grade.id: grade.met for grade in mission.verdict.criteria} if mission.verdict else {}
    words = {True: "met", False: "unmet", None: "not judged"}
    rows = [(status(words[met.get(criterion.id)]), one_line(criterion.text)) for criterion in criteria]
    return table((f"Criteria {sum(met.values())}/{len(mission.rubric)}", ""), rows)


def _activity(mission: m.MissionView) -> list[str]:
    doing = {
        "baseline": "Measuring the start",
        "plan": "Planning",
        "checks": "Checking",
        "evaluation": "Judging",
        "summary": "Summing up",
    }
    busy = [f"{doing[kind]}…" for job in mission.jobs_running if (kind := job.partition("-")[0]) in doing]
    return busy + waits(mission)


def waits(mission: m.MissionView) -> list[str]:
    return [f"It waits for {brief(wait, 500)}." for wait in mission.waiting_for[:3]]


def outcome(mission: m.MissionView) -> Iterator[Text]:
    """The latest verdict, and the result if there is one."""
    if verdict := mission.verdict:
        label = "Verdict" if verdict.final else "Interim verdict"
        yield Text.assemble("\n", (f"{label}: ", "bold"), status(verdict.verdict), styled(f". {verdict.explanation}"))
        if verdict.verdict != "satisfied" and verdict.guidance:
            yield Text.assemble(("Guidance: ", "bold"), styled(verdict.guidance.strip()))
        for grade in verdict.criteria:
            if grade.pointers:
                yield styled(f"{grade.id}: see {'; '.join(pointer.describe() for pointer in grade.pointers)}")
    if result := mission.result:
        yield from _assurance(result.assurance)
        if result.summary and not _repeats_the_tasks(mission, result.summary):
            yield styled(f"\n{result.summary.strip()}")
        is_news = not verdict or result.reason != verdict.explanation
        took = f" after {result.duration_s:,.1f} s" + (f": {result.reason}" if is_news else ".")
        yield Text.assemble("\n", ("Ended as ", "bold"), status(mission.status), styled(took))
        if count := sum(result.artifacts.values()):
            yield Text(f"Artifacts: {count}. See `missionlog artifacts {mission.id}`.")
    if mission.research:
        yield styled(f"Kept changes are on the branch {mission.research.branch}.")


def _assurance(assurance: Assurance) -> Iterator[Text]:
    parts = {"Proved": assurance.proved, "Judged": assurance.judged, "Not looked at": assurance.not_looked_at}
    for label, sentences in parts.items():
        for sentence in sentences[:MOST_SENTENCES]:
            yield Text.assemble((f"{label}: ", "bold"), styled(sentence))
        yield from _more(sentences, sentences[:MOST_SENTENCES])


def _repeats_the_tasks(mission: m.MissionView, summary: str) -> bool:
    """With no model to sum up, the summary is the tasks' own. Short ones have just been shown in full."""
    lines = [f"{task.key}: {task.result.summary}" for task in mission.tasks if task.result and task.result.summary]
    return summary == "\n".join(lines) and len(lines) <= 20 and all(len(line) <= 80 for line in lines)


def plan(proposal: m.Proposal) -> Group:
    rows = [
        (
            brief(task.key, 30),
            brief(", ".join(task.depends_on), 30),
            task.workflow or "",
            task.run or task.prompt or task.title or "",
        )
        for task in proposal.tasks
    ]
    size = (
        f"Agents: {proposal.agents}, at most {proposal.most_at_once} at once. About {money(proposal.credits)} credits."
    )
    return Group(Text("Proposed plan", "bold"), table(("Task", "After", "Workflow", "What"), rows), size)


def rubric_proposal(present: Sequence[Criterion], proposed: Sequence[Criterion], evidence: str) -> Group:
    """Side by side, with what differs in colour."""
    before, after = ([criterion.describe() for criterion in rubric] for rubric in (present, proposed))
    sides = Table("Present rubric", "Proposed rubric", expand=True)
    for column in sides.columns:
        column.ratio, column.overflow = 1, "fold"
    sides.add_row(
        Text("\n").join(styled(f"- {line}", "" if line in after else "red") for line in before),
        Text("\n").join(styled(f"- {line}", "" if line in before else "green") for line in after),
    )
    return Group(
        Text("The evaluator holds that the rubric is at fault", "bold"), sides, styled(f"Evidence: {evidence}")
    )
