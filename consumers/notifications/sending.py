"""What the notifier asks of a webhook or a channel."""

from collections.abc import Awaitable, Callable

from missionlog.store.log.stored import LoggedEvent

Send = Callable[[LoggedEvent], Awaitable[None]]
ATTEMPT_S = 15
