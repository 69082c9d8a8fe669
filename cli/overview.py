"""What `missionlog --help` prints: each command with the first sentence of its own help."""

from collections.abc import Mapping, Sequence

import click

PURPOSE = "Keeps AI agents working on a goal until the evidence shows it is met."
OPENING = f"""\
Usage: missionlog COMMAND [ARGS]...

{PURPOSE}

  missionlog run "Fix the failing tests" --check "pytest -q" --budget 2M
  missionlog run mission.yaml
"""
CLOSING = "`missionlog COMMAND --help` explains each. Any unique start or end of an id will do."


def overview(groups: Mapping[str, Sequence[Mapping[str, click.Command]]]) -> str:
    """A command is listed under its module's heading, unless it names another as its `heading`."""
    lines: dict[str, list[str]] = {heading: [] for heading in groups}
    for heading, modules in groups.items():
        for module in modules:
            for name, command in module.items():
                if not command.hidden:
                    chosen = getattr(command, "heading", None) or heading
                    lines[chosen].append(f"  {name:<10}  {command.get_short_help_str(200).removesuffix('.')}\n")
    return "\n".join([OPENING, *(f"{heading}\n{''.join(listed)}" for heading, listed in lines.items()), CLOSING])
