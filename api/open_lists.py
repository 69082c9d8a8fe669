"""Lists that are costly to make, kept for the moment between one page and the next."""

import asyncio
from collections.abc import Hashable
from typing import Any

from cachetools import TTLCache

KEPT_S = 2
MOST_KEPT = 2  # each can be as large as a mission's whole history


class OpenLists:
    def __init__(self) -> None:
        self._kept: TTLCache[Hashable, Any] = TTLCache(MOST_KEPT, KEPT_S)

    def keep(self, key: Hashable, listed: Any) -> None:
        """The key must hold all that the list depends on."""
        self._kept[key] = listed
        asyncio.get_running_loop().call_later(KEPT_S + 1, self._kept.expire)  # the next page may never be asked for

    def take(self, key: Hashable) -> Any:
        return self._kept.pop(key, None)
