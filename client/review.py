"""What a person reads to judge a mission's work, and the list of conversations."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from missionlog.client.blocking import call
from missionlog.client.transport import Transport, path
from missionlog.contracts import models as m
from missionlog.domain.mission.rubric import Criterion


class ReviewCalls(Transport):
    @call
    async def entries(self, mission_id: str, after: int = 0, job: str | None = None) -> m.EntryPage:
        """One page of the transcript. To follow it, pass each page's `position` as the next `after`."""
        return await self.get(m.EntryPage, path("missions", mission_id, "entries"), after=after, job=job)

    @call
    def media(self, mission_id: str, entry: m.TranscriptEntry, index: int = 0) -> AsyncIterator[bytes]:
        return self.download(
            path("missions", mission_id, "entries", entry.session, str(entry.number), "media", str(index))
        )

    @call
    async def patches(self, mission_id: str, paths: Sequence[str], task: str | None = None) -> list[m.FilePatch]:
        return (
            await self.get(m.Page[m.FilePatch], path("missions", mission_id, "patches"), path=paths, task=task)
        ).items

    @call
    def check_tests(self, mission_id: str, criterion: str) -> AsyncIterator[m.CheckedTest]:
        return self.each(m.CheckedTest, path("missions", mission_id, "checks", criterion, "tests"), limit=1000)

    @call
    async def preview_rubric(self, rubric: Any) -> list[Criterion]:
        return (await self.post(m.Page[Criterion], "/rubrics/preview", {"rubric": rubric})).items

    @call
    def conversations(self) -> AsyncIterator[m.ConversationView]:
        return self.each(m.ConversationView, "/conversations")

    @call
    async def conversation(self, name: str) -> m.ConversationView:
        return await self.get(m.ConversationView, path("conversations", name))
