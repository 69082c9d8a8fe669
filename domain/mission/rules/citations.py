"""Citations of pages, which count as verified only if some task was seen to fetch the page."""

import re
from collections.abc import Collection

from missionlog.domain.mission.outcomes import Result
from missionlog.domain.mission.state.mission import Mission

_ADDRESS = re.compile(r"https?://[^\s\"'<>\\]+", re.IGNORECASE)


def pages_in(value: object) -> list[str]:
    """The addresses in any JSON, each without its fragment and the punctuation after it."""
    if isinstance(value, dict):
        return pages_in(list(value.values()))
    if isinstance(value, list | tuple):
        return list(dict.fromkeys(page for part in value for page in pages_in(part)))
    found = _ADDRESS.findall(value) if isinstance(value, str) else []
    return [address.partition("#")[0].rstrip(".,;:!?)]/") for address in found]


def unverified(mission: Mission, result: Result, fetched: Collection[str]) -> tuple[str, ...]:
    """`fetched` are the pages that the task itself fetched. One that an earlier task fetched and cited counts too."""
    if not result.citations:
        return ()
    doubtful = [page for page in pages_in(result.citations) if page not in fetched]
    for task in mission.graph if doubtful and mission.planning.has_model_task else ():
        if task.result and task.result.citations:
            verified = set(pages_in(task.result.citations)).difference(task.unverified_citations)
            doubtful = [page for page in doubtful if page not in verified or task.inherited]
    return tuple(doubtful)
