"""Chat."""

from dataclasses import dataclass

from missionlog.commands.messages.base import Command


@dataclass(frozen=True)
class PostMessage(Command):
    conversation: str
    text: str
    agent: str = "default"
