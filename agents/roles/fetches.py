"""Which of the pages that a result cites were fetched, by its task or by those that it depends on."""

import re

from missionlog.agents.job import Job
from missionlog.agents.providers import web
from missionlog.agents.tools.definitions import TOOLS
from missionlog.domain.mission.outcomes import Done
from missionlog.domain.mission.rules.citations import pages_in
from missionlog.domain.mission.session import Entry

_FETCHES = re.compile(r"\b(curl|wget|https?|git|urlopen|requests|httpx|fetch)\b(?!://)")


async def with_fetched(job: Job, done: Done) -> Done:
    cited, fetched = set(pages_in(done.result.citations)), set[str]()
    sandbox = job.mission.spec.sandbox
    has_network = sandbox is False or bool(sandbox and sandbox.network)
    for task in (job.task, *(job.mission.graph.tasks[need] for need in job.task.needs)):
        if cited - fetched:
            fetched |= _fetched_in(await job.session(task.job), has_network)
    return done.model_copy(update={"fetched": tuple(sorted(cited & fetched))})


def _fetched_in(session: list[Entry], has_network: bool) -> set[str]:
    """What the web tools read, and the addresses given to an MCP tool or a downloading command that then worked."""
    pages = set(pages_in(web.pages_read(data["content"] for kind, data in session if kind == "reply")))
    asked: dict[str, list[str]] = {}
    for kind, data in session:
        if kind == "tool_started":
            downloads = data["name"] == "shell" and has_network and _FETCHES.search(data["input"]["command"])
            asked[data["id"]] = pages_in(data["input"]) if downloads or data["name"] not in TOOLS else []
        elif kind == "tool_result" and not data["is_error"]:
            pages.update(asked.pop(data["id"], ()))
    return pages
