"""A conversation's messages, each encoded once, so that a late turn costs no more than an early one."""

import orjson

from missionlog.agents.providers.provider import Block

KEPT_OPEN = 4  # the last message can still grow, and a provider marks the last two of the user's for its cache


class MessageList:
    def __init__(self) -> None:
        self.encoded: list[bytes] = []
        self.recent: list[Block] = []  # those that follow the encoded ones

    def add(self, role: str, blocks: list[Block]) -> None:
        """No message is changed in place, as an earlier request may be sent again."""
        if self.recent and self.recent[-1]["role"] == role:
            blocks = self.recent.pop()["content"] + blocks
        self.recent.append({"role": role, "content": blocks})
        if len(self.recent) > KEPT_OPEN:
            self.encoded.append(orjson.dumps(self.recent.pop(0)))
