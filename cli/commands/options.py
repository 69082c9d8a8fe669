"""The options that commands of several files share."""

from typing import Annotated

import typer

from missionlog.domain.mission.metadata import parse_pair
from missionlog.domain.shared.errors import Invalid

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
Metadata = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="Only missions with this metadata. Repeatable.")
]


def metadata_filter(written: list[str] | None) -> dict[str, str]:
    pairs = set(map(parse_pair, written or ()))
    if len(dict(pairs)) < len(pairs):
        raise Invalid("--metadata: a mission must have every pair, so give each key one value")
    return dict(pairs)


def has_subcommand(context: typer.Context) -> bool:
    """An option before the subcommand would be ignored, and credits or a token would go to the wrong workspace."""
    if context.invoked_subcommand and any(context.params.values()):
        raise Invalid(f"put the options after `{context.invoked_subcommand}`")
    return context.invoked_subcommand is not None
