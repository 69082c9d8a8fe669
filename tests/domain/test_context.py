"""The types of a job's context are written by hand, so they are held against what jobs are really told."""

import pytest
from pydantic import TypeAdapter

from missionlog.domain.mission import outcomes as o
from missionlog.domain.mission.context import job_context
from missionlog.domain.mission.context_types import Context
from missionlog.domain.mission.rules import waits
from tests.support.story import Story


def told(story, proof):
    context = job_context(story.mission, story.mission.leases[proof.job], lambda artifact: "content")
    assert TypeAdapter(Context).validate_python(context, strict=True, extra="forbid") == context
    return context


@pytest.mark.parametrize("research", [None, {"repo": "/project", "score": "make score", "direction": "maximize"}])
def test_each_job_is_told_exactly_what_its_type_says(research):
    story = Story(
        rubric=["It works", {"text": "No errors", "check": {"metric": "errors", "value": 0}}], research=research
    )
    if research:
        story.finish(story.claim("baseline"), o.Measurement(commit="c0", score=1))
    story.plan("a", {"key": "b", "depends_on": ["a"]})
    result = o.Result(summary="done", metrics={"errors": 1}, artifacts=[{"name": "log", "content": "x"}])
    story.finish(
        story.claim("task"), o.Done(result=result, measurement=research and o.Measurement(commit="c1", score=2))
    )
    story.finish(story.claim("task"), o.NeedsApproval(calls=[o.ToolCall(id="1", tool="mail")]))
    story.do(waits.decide, min(story.mission.people.open_approvals), True, "olive", "")
    contexts = [told(story, task := story.claim("task"))]
    story.work(task)
    if research:
        story.check()
    contexts.append(told(story, evaluation := story.claim("evaluation")))
    story.judge("needs_revision", evaluation)
    contexts.append(told(story, story.claim("plan")))
    assert set().union(*contexts) == set(Context.__annotations__) - {
        "continues",
        "project_instructions",
        "earlier_messages",
        "baselines",
        "changes",
        "changes_omitted",
        None if research else "research",
    }
