"""The options that commands of several files share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsJsonLines = Annotated[bool, typer.Option("--json", help="Print a CloudEvent on each line.")]
After = Annotated[int, typer.Option(metavar="VERSION", help="Only what came after it.")]
At = Annotated[
    str | None, typer.Option(metavar="VERSION|TIME", help="The mission as it was then, as in 12 or 2030-01-31T12:00Z.")
]
Reason = Annotated[str, typer.Option(help="Kept in the log.")]
Types = Annotated[
    list[str] | None, typer.Option("--type", help="Only events of this name, such as MissionEnded. Repeatable.")
]
OneMission = Annotated[str | None, typer.Option(metavar="ID", help="Only this mission's events.")]
Workspace = Annotated[str | None, typer.Option(metavar="NAME", help="Another workspace, for the host admin.")]
