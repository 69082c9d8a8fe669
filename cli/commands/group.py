"""Click's commands and groups, with the little that missionlog adds."""

import sys
from typing import Any

import click


class Command(click.Command):
    def __init__(self, *arguments: Any, heading: str | None = None, **options: Any) -> None:
        """The overview lists it under `heading`, or else under its module's."""
        super().__init__(*arguments, **options)
        self.heading = heading


class Commands(click.Group):
    command_class = Command
    group_class = type  # Click's way to say that a group's groups are of its own class

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # as they are written, and not by the alphabet

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would exit with 1, which says that a mission ended badly
            sys.exit(130)
