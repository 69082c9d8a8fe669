"""A conversation with the platform, at a terminal or one message at a time."""

import sys
import threading
import time
from contextlib import ExitStack, suppress

import click
from rich.text import Text

from missionlog.app.documents import read_text
from missionlog.cli.commands.group import Commands
from missionlog.cli.local.connection import Connection, open_connection
from missionlog.cli.local.driving import driving, exit_code, is_driven, next_steps
from missionlog.cli.render.terminal import Exit, console, say, styled
from missionlog.cli.run.questions import LeftUnanswered, Question, question_of
from missionlog.cli.run.starting import must_have_model
from missionlog.client import ApiError, Unreachable
from missionlog.contracts.models import Message, MissionView
from missionlog.domain.conversation import chat as grammar
from missionlog.domain.mission.rules.lifecycle import needs_model
from missionlog.domain.shared.errors import Refusal

app = Commands()
POLL_S = 0.2
RECAP = 6
WELCOME = """\
Say what you want done, or start with /goal TEXT or /mission TEXT Rubric: …
/mission status, pause, resume, cancel and budget COUNT steer it.
Enter sends. Alt-Enter, Ctrl-J or a \\ at the end adds a line. Ctrl-D leaves."""
_VERBS_THAT_START_WORK = ("resume", "accept")


@app.command()
@click.argument("message", required=False, help="Send only this.")
@click.option(
    "--conversation", default="terminal", show_default=True, metavar="NAME", help="Each has one run at a time."
)
@click.option("--agent", metavar="NAME", help="The agent profile.")
def chat(message: str | None, conversation: str, agent: str | None) -> None:
    """Start and steer missions by chat. Piped input is one message."""
    if message is None and sys.stdin.isatty():
        with open_connection(works=True) as connection:
            _converse(_Conversation(connection, conversation, agent))
        return
    text = read_text("-") if message is None else message
    asked = grammar.parse(text)
    starts_work = not isinstance(asked, grammar.Control) or asked.verb in _VERBS_THAT_START_WORK
    with open_connection(works=starts_work) as connection:
        talk = _Conversation(connection, conversation, agent)
        try:
            code = _send_one(talk, text, starts_work)
        except KeyboardInterrupt:
            code = 130
        talk.print_next_steps()
    sys.exit(code)


class _Conversation:
    def __init__(self, connection: Connection, name: str, agent: str | None) -> None:
        self.connection, self._client, self._name, self._agent = connection, connection.client, name, agent
        self._version = 0
        self._mission_id: str | None = None
        self._driven: set[str] = set()
        self.drives = ExitStack()
        self.history = self.news()

    def news(self) -> list[Message]:
        messages = list(self._client.messages(self._name, self._version))
        for message in messages:
            self._version, self._mission_id = message.version, message.mission_id or self._mission_id
        return messages

    def mission(self) -> MissionView | None:
        return self._client.mission(self._mission_id) if self._mission_id else None

    def drive(self, mission: MissionView) -> None:
        if mission.id not in self._driven and not mission.settled:
            self._driven.add(mission.id)
            self.drives.enter_context(driving(self.connection, mission))

    def send(self, text: str) -> str | None:
        """Gives the id of the mission that the message was about, if that is known yet."""
        asked, mission = grammar.parse(text), self.mission()
        is_classified = isinstance(asked, grammar.Plain) and (not mission or mission.result)
        if is_classified or (isinstance(asked, grammar.Start) and needs_model(asked.spec)):
            must_have_model(self.connection)
        return self._client.say(self._name, text, self._agent).mission_id

    def print_next_steps(self) -> None:
        if (mission := self.mission()) and (steps := next_steps(self.connection, mission)):
            say("\n".join(steps))


def _send_one(conversation: _Conversation, text: str, starts_work: bool) -> int:
    """It stays for what follows when the answer is still to come, or when nobody else would do the work."""
    mission_id = conversation.send(text)
    stays = starts_work and (mission_id is None or not is_driven(conversation.connection, mission_id))
    replies_owed = 2 if starts_work and mission_id is None else 1  # the second comes once it has been classified
    mission = None
    with conversation.drives:
        while True:
            for message in conversation.news():  # after the mission was read, so that its last word is among them
                if message.author == "platform":
                    say(message.text)
                    replies_owed, mission_id = replies_owed - 1, message.mission_id or mission_id
            if mission and (mission.settled or (question_of(mission) and not mission.jobs_running)):
                break
            if replies_owed <= 0 and not stays:
                break
            if replies_owed <= 0 and mission_id is None:
                return Exit.OTHER_ENDING  # the platform has said why nothing was started
            time.sleep(POLL_S)
            if mission_id and (mission := conversation.mission()):
                conversation.drive(mission)
    return exit_code(mission) if mission else Exit.SUCCESS


def _converse(conversation: _Conversation) -> None:
    from prompt_toolkit.patch_stdout import patch_stdout

    from missionlog.cli.render.composer import composer

    say(WELCOME)
    for message in conversation.history[-RECAP:]:
        mark = "> " if message.author == "user" else ""
        console().print(styled(f"\n{mark}{message.text}", "dim"))
    session, leaving = composer(), threading.Event()
    listener = threading.Thread(target=_listen, args=(conversation, leaving), daemon=True)
    with conversation.drives:
        listener.start()
        try:
            while True:
                with patch_stdout(raw=True):
                    text = session.prompt("\n> ")
                with suppress(LeftUnanswered):
                    _act_on(conversation, text)
        except (EOFError, KeyboardInterrupt):
            leaving.set()
            listener.join()
    conversation.print_next_steps()


def _act_on(conversation: _Conversation, text: str) -> None:
    try:
        if text.strip():
            conversation.send(text)
        elif (mission := conversation.mission()) and question_of(mission):
            Question(conversation.connection.client, console(), mission).ask()
    except (ApiError, Refusal, Unreachable) as refusal:
        console().print(styled(str(refusal), "red"))


def _listen(conversation: _Conversation, leaving: threading.Event) -> None:
    """Print what the platform says, as it comes. An outage is reported when the person next sends something."""
    asked = None
    while not leaving.wait(POLL_S):
        with suppress(ApiError, Unreachable):
            mission = conversation.mission()
            for message in conversation.news():
                if message.author == "platform":
                    console().print(styled(f"\n{message.text}", "cyan"))
            if mission:
                conversation.drive(mission)
                if (question := question_of(mission)) not in (None, asked) and mission.pause_reason != "user":
                    console().print(Text("Press Enter on an empty line to answer.", "bold yellow"))
                asked = question
