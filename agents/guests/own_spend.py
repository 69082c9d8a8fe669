"""What a guest that signs in by itself says that it has spent. For any other, only the gateway's count is used."""

import math
from decimal import Decimal
from functools import partial
from typing import Any

from acp import schema

from missionlog.agents.job import Job
from missionlog.commands.handlers.consequences import change
from missionlog.domain.mission.rules import budget
from missionlog.domain.mission.session import Entry
from missionlog.domain.shared.fields import MAX_REPORTED_TOKENS

MOST_CREDITS = 10**9


class OwnSpend:
    """The protocol's figures are totals for a conversation, which some guests begin again when they load it."""

    def __init__(self, job: Job, *, is_wanted: bool) -> None:
        self._job, self._is_wanted = job, is_wanted
        self._tokens, self._credits = 0, Decimal(0)
        self._conversation, self._gives_totals = "", False

    def go_on_from(self, entries: list[Entry], conversation: str) -> None:
        self._conversation = conversation
        for entry in entries:
            if entry.data.get("totals_of") == conversation:
                self._tokens, self._credits = entry.data["tokens"], Decimal(entry.data["credits"])

    async def take_update(self, update: schema.UsageUpdate) -> None:
        tokens, credits = self._tokens, self._credits
        if update.cumulative_usage:
            tokens, self._gives_totals = update.cumulative_usage.total_tokens, True
        if update.cost and update.cost.currency == "USD" and math.isfinite(update.cost.amount):
            credits = round(Decimal(min(max(100 * update.cost.amount, 0), MOST_CREDITS)), 6)
        await self._report(tokens, credits)

    async def take_answer(self, answer: dict[str, Any]) -> None:
        """Some guests count only there, for that turn: in `usage`, or as Gemini does."""
        counts = [_field(answer, "usage", "totalTokens")]
        if counts[0] is None:
            counts = [_field(answer, "_meta", "quota", "token_count", f"{kind}_tokens") for kind in ("input", "output")]
        if not self._gives_totals:
            used = sum(count for count in counts if isinstance(count, int) and count > 0)
            await self._report(self._tokens + used, self._credits)

    async def _report(self, tokens: int, credits: Decimal) -> None:
        tokens = min(tokens, MAX_REPORTED_TOKENS)
        if not self._is_wanted or (tokens, credits) == (self._tokens, self._credits):
            return
        more_tokens = tokens - self._tokens if tokens >= self._tokens else tokens
        more_credits = credits - self._credits if credits >= self._credits else credits
        self._tokens, self._credits, job = tokens, credits, self._job
        rule = partial(budget.report_spend, job=job.id, tokens=more_tokens, credits=more_credits)
        await job.commit(lambda tx: change(tx, job.stream, rule))
        text = f"By its own report, the guest has used {tokens:,} tokens and ${credits / 100:.2f} in this conversation."
        totals = {"totals_of": self._conversation, "tokens": tokens, "credits": str(credits)}
        await job.record(Entry("note", {"text": text, **totals}))


def _field(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
