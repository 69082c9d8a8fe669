"""The workspace: tokens, agents, credits, and the operator's overview."""

from collections.abc import AsyncIterator, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

from missionlog.client.blocking import call
from missionlog.client.transport import Transport, path
from missionlog.contracts import models as m
from missionlog.domain.mission.spec import Profile
from missionlog.domain.shared.access import Role


class WorkspaceCalls(Transport):
    @call
    async def whoami(self) -> m.Identity:
        return await self.get(m.Identity, "/me")

    @call
    async def make_token(
        self,
        role: Role,
        name: str | None = None,
        workspace: str | None = None,
        expires_at: datetime | str | None = None,
    ) -> m.TokenMade:
        body = {"role": role, "name": name, "workspace": workspace, "expires_at": expires_at}
        return await self.post(m.TokenMade, "/tokens", body)

    @call
    def tokens(self, workspace: str | None = None) -> AsyncIterator[m.TokenView]:
        return self.each(m.TokenView, "/tokens", workspace=workspace)

    @call
    async def revoke_token(self, token_id: str) -> None:
        await self.send("DELETE", path("tokens", token_id))

    @call
    def agents(self, workspace: str | None = None) -> AsyncIterator[Profile]:
        return self.each(Profile, "/agents", workspace=workspace)

    @call
    async def agent(self, name: str, workspace: str | None = None) -> Profile:
        return await self.get(Profile, path("agents", name), workspace=workspace)

    @call
    async def save_agent(self, profile: Profile | Mapping[str, Any], workspace: str | None = None) -> Profile:
        return await self.post(Profile, "/agents", profile, workspace=workspace)

    @call
    async def remove_agent(self, name: str, workspace: str | None = None) -> None:
        await self.send("DELETE", path("agents", name), query={"workspace": workspace})

    @call
    async def credits(self, workspace: str | None = None) -> m.Balance:
        return await self.get(m.Balance, "/credits", workspace=workspace)

    @call
    async def grant_credits(self, amount: Decimal | int | str, workspace: str | None = None) -> m.Balance:
        return await self.post(m.Balance, "/credits", {"amount": str(amount), "workspace": workspace})

    @call
    def notifications(self) -> AsyncIterator[m.Notification]:
        return self.each(m.Notification, "/notifications")

    @call
    async def stats(self, days: int = 30) -> m.Stats:
        return await self.get(m.Stats, "/stats", days=days)

    @call
    def parked(self) -> AsyncIterator[m.Parked]:
        return self.each(m.Parked, "/parked")

    @call
    async def retry_parked(self, parked_id: str) -> None:
        await self.send("POST", path("parked", parked_id, "retry"))
