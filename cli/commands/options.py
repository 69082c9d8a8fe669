"""The options that commands of several files share."""

import click

from missionlog.domain.mission.metadata import parse_pair
from missionlog.domain.shared.errors import Invalid

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
as_json_lines = click.option("--json", "as_json", is_flag=True, help="Print a CloudEvent on each line.")
after = click.option("--after", default=0, metavar="VERSION", help="Only what came after it.")
at = click.option("--at", metavar="VERSION|TIME", help="The mission as it was then, as in 12 or 2030-01-31T12:00Z.")
reason = click.option("--reason", default="", help="Kept in the log.")
types = click.option(
    "--type", "types", multiple=True, help="Only events of this name, such as MissionEnded. Repeatable."
)
one_mission = click.option("--mission", metavar="ID", help="Only this mission's events.")
workspace = click.option("--workspace", metavar="NAME", help="Another workspace, for the host admin.")
metadata = click.option(
    "--metadata", multiple=True, metavar="KEY=VALUE", help="Only missions with this metadata. Repeatable."
)


def metadata_filter(written: tuple[str, ...]) -> dict[str, str]:
    pairs = set(map(parse_pair, written))
    if len(dict(pairs)) < len(pairs):
        raise Invalid("--metadata: a mission must have every pair, so give each key one value")
    return dict(pairs)


def has_subcommand(context: click.Context) -> bool:
    """An option before the subcommand would be ignored, and credits or a token would go to the wrong workspace."""
    if context.invoked_subcommand and any(context.params.values()):
        raise Invalid(f"put the options after `{context.invoked_subcommand}`")
    return context.invoked_subcommand is not None
