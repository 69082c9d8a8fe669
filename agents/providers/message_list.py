"""A conversation's messages, each encoded once, so that a late turn costs no more than an early one."""

import orjson

from missionlog.agents.providers.provider import Block

KEPT_OPEN = 4  # the last message can still grow, and a provider marks the last two of the user's for its cache
PIECE_BYTES = 2**18  # a piece of this size grows no further


class MessageList:
    def __init__(self) -> None:
        self.encoded: list[bytes] = []  # pieces of JSON, in which a comma follows each message
        self.recent: list[Block] = []  # those that follow the encoded ones

    def add(self, role: str, blocks: list[Block]) -> None:
        """No message is changed in place, as an earlier request may be sent again."""
        if self.recent and self.recent[-1]["role"] == role:
            blocks = self.recent.pop()["content"] + blocks
        self.recent.append({"role": role, "content": blocks})
        if len(self.recent) > KEPT_OPEN:
            self._encode(self.recent.pop(0))

    def take_back(self, count: int) -> None:
        """The last blocks that were added. They must all be of the recent messages."""
        while count:
            last = self.recent.pop()
            if kept := last["content"][:-count]:
                self.recent.append(last | {"content": kept})
            count -= len(last["content"]) - len(kept)

    def _encode(self, message: Block) -> None:
        """Only pieces of about one size are joined. So there are few to send, and little is copied in a turn."""
        piece = orjson.dumps(message) + b","
        while self.encoded and len(self.encoded[-1]) < min(2 * len(piece), PIECE_BYTES):
            piece = self.encoded.pop() + piece
        self.encoded.append(piece)
