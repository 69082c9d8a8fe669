"""The commands that print what the work left behind: transcripts and artifacts."""

import json
import sys
from collections.abc import Iterator
from typing import Any

import click

from missionlog.cli.commands import ids, options
from missionlog.cli.commands.group import Commands
from missionlog.cli.local.connection import connect
from missionlog.cli.render.downloads import print_download
from missionlog.cli.render.terminal import clock, console, print_json, print_table, say, styled
from missionlog.contracts.models import TranscriptEntry
from missionlog.domain.shared.errors import Invalid, NotFound
from missionlog.domain.shared.wording import brief

app = Commands()


@app.command()
@ids.latest_mission_argument
@click.argument("task", required=False, help="A task's key. Default: everything.")
@options.as_json
def transcript(mission: str | None, task: str | None, as_json: bool) -> None:
    """Show what the agents and commands said and did."""
    with connect(only_reads=True) as client:
        entries = list(client.transcript(ids.latest_mission(client, mission), task))
    if as_json:
        return print_json(entries)
    output, job = console(), None
    for entry in entries:
        if entry.job != job:
            output.print(styled(f"── {entry.task or entry.job}, {clock(entry.time)}", "bold"))
        job = entry.job
        for text, style in _passages(entry):
            output.print(styled(text.rstrip("\n"), style), soft_wrap=True)
    return None if entries else say("Nothing has been recorded.")


def _passages(entry: TranscriptEntry) -> Iterator[tuple[str, str]]:
    data: dict[str, Any] | None = entry.data
    if data is None:
        yield f"[{entry.kind}: purged]", "dim"
    elif entry.kind == "reply":
        if "fallback" in data:
            yield f"[{data['declined_by']} declined, so {data['fallback']} answers from here on]", "yellow"
        for block in data["content"]:
            if block["type"] == "text":
                yield block["text"], ""
            elif block.get("thinking"):
                yield f"(thinking) {block['thinking']}", "dim"
            elif block["type"] in ("tool_use", "server_tool_use"):
                yield f"→ {block['name']} {json.dumps(block['input'], ensure_ascii=False)}", "cyan"
            elif "summary" in block:
                yield f"← {block['summary']}", "dim"
    elif entry.kind == "tool_result":
        yield f"← {data['content']}", "red" if data["is_error"] else "dim"
    elif "text" in data:
        yield data["text"], "" if entry.kind == "output" else "dim"


@app.command()
@ids.latest_mission_argument
@click.argument("name", required=False, help="Print the newest of this name.")
@click.option("--task", metavar="KEY", help="Only this task's.")
@options.as_json
def artifacts(mission: str | None, name: str | None, task: str | None, as_json: bool) -> None:
    """List what the tasks made, or print one."""
    with connect(only_reads=True) as client:
        mission_id = ids.latest_mission(client, mission)
        every = client.artifacts(mission_id, content=as_json)
        found = [each for each in every if name in (None, each.name) and task in (None, each.task)]
        if as_json:
            print_json(found)
        elif name is None:
            rows = [(str(each.iteration), each.task, each.type, f"{each.size:,}", each.name) for each in found]
            print_table(("Iter.", "Task", "Type", "Bytes", "Name"), rows, "No artifacts.")
        elif not found:
            raise NotFound(f"there is no artifact {name!r}")
        elif len(makers := {each.task for each in found}) > 1:
            raise Invalid(f"several tasks made {name!r} ({brief(', '.join(sorted(makers)))}); choose one with --task")
        elif sys.stdout.isatty() and found[-1].encoding != "utf-8":
            say(f"{name} is not UTF-8 text; redirect it to a file.")
        else:
            print_download(client.artifact(mission_id, found[-1].sha256))
