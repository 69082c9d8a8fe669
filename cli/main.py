"""The entry point. Importing typer alone takes ten times as long as Python's start, so the overview does without it."""

import sys

OVERVIEW = """\
Usage: missionlog COMMAND [ARGS]...

Keeps AI agents working on a goal until the evidence shows it is met.

  missionlog run "Fix the failing tests" --check "pytest -q" --budget 2M
  missionlog run mission.yaml

Start
  run         Run a goal or a mission file, and follow it to its verdict
  chat        Start and steer missions by chat
  serve       Serve the API and the dashboard, and run every mission
  doctor      Check the database, broker, sandbox and key

Look
  ls          List missions
  show        Show a mission, now or as it was
  watch       Follow a mission live
  tasks       List a mission's tasks, in every iteration
  feed        Tell what happened, in words
  events      List a mission's events
  transcript  Show what the agents and commands said and did
  artifacts   List what the tasks made, or print one
  inbox       List stall warnings, and what waited for a person
  stats       Count missions and spend

Steer
  pause       Start nothing new
  resume      Go on with a paused or interrupted mission
  cancel      End a mission
  budget      Change the budget or the number of iterations
  steer       Tell running and later work something
  signal      Send a signal that tasks wait for
  add-task    Add a task
  redirect    Give one task a new directive
  stop        Stop one task

Answer
  approvals   List the tool calls that wait for approval
  approve     Let a tool call run
  deny        Refuse a tool call
  plan        Print a proposed plan, or replace it
  launch      Launch a proposed plan
  accept      Accept a proposed rubric
  reject      Reject a proposed rubric

Listen
  tail        Print events as they happen
  webhook     Send events to a URL
  channel     Send notices to chat or mail

Audit
  replay      Tell who did what in a mission or an export, and why
  search      Find events across missions
  export      Print a mission as one signed file
  verify      Prove that an export, or the store, is unchanged
  checkpoint  Print the signed heads of all streams
  keys        List or rotate the keys that sign exports
  fork        Go on from a mission, now or as it was
  purge       Delete an ended mission's transcripts and artifacts
  rebuild     Write the views anew from the log
  backup      Copy the SQLite store

Administer
  agents      List, apply and remove agent profiles
  tokens      List, make and revoke tokens
  credits     Show or grant credits
  whoami      Show the token's name, role and workspace
  parked      List what a fault has set aside
  retry       Try something parked again
  mcp         Serve missionlog's tools to an MCP client

`missionlog COMMAND --help` explains each. Any unique start or end of an id will do.
"""


def main() -> None:
    arguments = [*sys.argv[2:], "--help"] if sys.argv[1:2] == ["help"] else sys.argv[1:]
    if arguments in ([], ["--help"], ["-h"]):
        sys.stdout.write(OVERVIEW)
        return
    try:
        from missionlog.cli.application import run

        run(arguments)
    except KeyboardInterrupt:
        sys.exit(130)
