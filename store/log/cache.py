"""The streams that a process keeps in memory."""

from collections import OrderedDict

from missionlog.store.log.streams import Stream

CACHE_BYTES = 16 * 2**20  # as stored; the state takes about twice that


def _weight(stream: Stream) -> int:
    """Capped, so that a very large mission stays cached instead of being replayed for every command."""
    return min(stream.size + 500, CACHE_BYTES // 32)


class StreamCache:
    """The least recently used go first. Those that are held stay, and are not counted."""

    def __init__(self) -> None:
        self._free: OrderedDict[str, Stream] = OrderedDict()
        self._free_bytes = 0
        self._held: dict[str, Stream] = {}
        self._holders: dict[str, int] = {}

    def get(self, stream_id: str) -> Stream | None:
        if stream := self._free.get(stream_id):
            self._free.move_to_end(stream_id)
            return stream
        return self._held.get(stream_id)

    def put(self, stream: Stream) -> None:
        if stream.id in self._holders:
            self._held[stream.id] = stream
            return
        self._take_free(stream.id)
        self._free[stream.id] = stream
        self._free_bytes += _weight(stream)
        while self._free_bytes > CACHE_BYTES:
            self._take_free(next(iter(self._free)))

    def hold(self, stream_id: str) -> None:
        """Once loaded, it stays until `release`. Streams that are all in use would otherwise evict each other."""
        self._holders[stream_id] = self._holders.get(stream_id, 0) + 1
        if stream_id in self._free and (stream := self._take_free(stream_id)):
            self._held[stream_id] = stream

    def release(self, stream_id: str) -> None:
        if others := self._holders.pop(stream_id) - 1:
            self._holders[stream_id] = others
        elif stream := self._held.pop(stream_id, None):
            self.put(stream)

    def forget(self, stream_id: str) -> None:
        self._held.pop(stream_id, None)
        self._take_free(stream_id)

    def forget_all(self) -> None:
        self._held.clear()
        self._free.clear()
        self._free_bytes = 0

    def _take_free(self, stream_id: str) -> Stream | None:
        if stream := self._free.pop(stream_id, None):
            self._free_bytes -= _weight(stream)
        return stream
