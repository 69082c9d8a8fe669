"""The base of every command."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    """It says what is wanted. Who asks, and the key that makes a retry safe, are in the `Request` beside it."""


@dataclass(frozen=True)
class MissionCommand(Command):
    mission: str  # its id, in the workspace of whoever asks
