"""An event as the database holds it. Code outside this folder takes the two types from here.

`originator_id` is the stream, `originator_version` the version in it, `topic` the event's name and `state` the stored
bytes. A `LoggedEvent` also has `id`, its position in the log.
"""

from eventsourcing.persistence import Notification as LoggedEvent
from eventsourcing.persistence import StoredEvent

__all__ = ["LoggedEvent", "StoredEvent"]
