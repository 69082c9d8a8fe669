"""What the notifier asks of a webhook or a channel."""

from collections.abc import Awaitable, Callable

from eventsourcing.persistence import Notification

Send = Callable[[Notification], Awaitable[None]]
ATTEMPT_S = 15


class Undelivered(Exception):
    """Its text is shown to the workspace's admins, so it holds no secret and nothing that the receiver said."""
