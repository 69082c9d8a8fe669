"""The command at a real pseudo-terminal."""

import os
import re
import select
import subprocess
import termios
from contextlib import suppress

import pytest

from missionlog.cli.render.terminal import plain, print_table, styled
from tests.support import messages as model
from tests.support.commands import COMMAND, environment
from tests.support.messages import MessagesServer
from tests.support.servers import EXTERNAL, PATIENCE_S, eventually


class Terminal:
    def __init__(self, *arguments, env, cwd):
        self._fd, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (40, 120))
        env = environment({"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", **env})
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self._process = subprocess.Popen([*COMMAND, *map(str, arguments)], env=env, cwd=cwd, **streams)
        os.close(theirs)
        self._bytes, self._seen = b"", 0

    def _read(self):
        with suppress(OSError):  # it has closed the terminal
            while select.select([self._fd], [], [], 0)[0] and (more := os.read(self._fd, 2**16)):
                self._bytes += more
        return plain(self._bytes.decode(errors="replace"))

    def expect(self, pattern):
        """The next match, after the last one."""

        def found():
            has_ended = self._process.poll() is not None
            match = re.compile(pattern).search(shown := self._read(), self._seen)
            assert match or not has_ended, shown
            return match

        self._seen = eventually(found).end()

    def type(self, keys):
        os.write(self._fd, keys.encode())

    def answer(self, prompt, line):
        self.expect(re.escape(prompt))
        self.type(line + "\r")

    def wait(self):
        eventually(lambda: self._read() and self._process.poll() is not None)
        return self._process.returncode

    def close(self):
        self._process.kill()
        self._process.wait(PATIENCE_S)
        os.close(self._fd)


@pytest.fixture
def terminal(tmp_path):
    opened = []

    def open_terminal(*arguments, env=None):
        opened.append(Terminal(*arguments, env=env or {}, cwd=tmp_path))
        return opened[-1]

    yield open_terminal
    for each in opened:
        each.close()


def test_run_asks_about_a_plan_an_approval_a_stall_a_budget_and_a_rubric(terminal, served, mission_file, tmp_path):
    client, tasks = served.client, [{"key": "a", "prompt": "Pay Bob"}]
    file = mission_file(rubric="All is paid", tasks=tasks, propose=True, budget=100, **EXTERNAL)
    (tmp_path / "edited.yaml").write_text("tasks: [{key: a, prompt: Pay Ann}]")
    run = terminal("run", file, env={"VISUAL": "cp edited.yaml"})
    run.expect(f"/#token={served.token}&mission=m")
    run.answer("l/e/s/c/q?", "e")
    run.expect("Pay Ann")
    run.answer("l/e/s/c/q?", "l")

    job = served.claim("task")
    run.expect("Task a started")
    run.type("y\r")  # too early to count
    client.ask_approval(job, "pay", {"cents": 500})
    run.expect('"cents": 500')
    run.answer("y/n/q?", "n")
    run.answer("Why not?", "too much")
    job = served.claim("task")
    assert [(each["status"], each["reason"]) for each in job.context["approvals"]] == [("denied", "too much")]

    client.ask_approval(job, "pay", {"cents": 5})
    run.answer("y/n/q?", "y")
    job = served.claim("task")
    for _ in range(6):
        client.heartbeat(job, progress=40)
    run.expect(r"\[STALL WARNING\]")
    run.answer("s/r/c/q?", "s")
    run.answer("Tell it:", "Pay in cash")
    run.expect("Resumed")
    assert client.heartbeat(job).directives == ["Pay in cash"]

    client.complete(job, usage={"input_tokens": 150})
    run.answer("b/r/c/q?", "b")
    run.answer("or none:", "lots")
    run.expect("cannot read 'lots'")
    run.answer("b/r/c/q?", "b")
    run.answer("or none:", "2M")

    blocked = {"verdict": "blocked", "proposed_rubric": "Ann is paid", "proposal_evidence": "Bob is gone"}
    client.complete(served.claim("evaluation"), blocked)
    run.expect("All is paid.*Ann is paid")
    run.answer("a/k/r/q?", "a")
    met = {"verdict": "satisfied", "criteria": [{"id": "c1", "met": True, "evidence": ["a"]}]}
    client.complete(served.claim("evaluation"), met)
    assert run.wait() == 0


def test_run_shows_the_money_spent_while_a_task_is_still_running(terminal, served, mission_file):
    run = terminal("run", mission_file(tasks=[{"key": "a"}], **EXTERNAL), "--budget", "$5")
    job = served.claim("task")
    run.expect(r"\$0\.00 of \$5\.00")
    served.client.heartbeat(job, usage={"model": "claude-sonnet-4-5", "output_tokens": 100_000})
    run.expect(r"100,000 tokens, \$1\.50 of \$5\.00")


def test_a_question_that_is_answered_elsewhere_is_withdrawn(terminal, mission_file, here):
    run = terminal("run", mission_file(tasks=[{"key": "a", "run": "true"}]), "--propose")
    run.expect("l/e/s/c/q")
    assert "No process" not in here("launch").out
    assert run.wait() == 0


def test_chat_takes_a_paste_as_one_message_and_shows_what_comes_later(terminal):
    with MessagesServer(worker=model.finish("The poem is written.")) as api:
        chat = terminal("chat", env=api.env)
        chat.expect("\n>")
        chat.type("\x1b[200~/mission Write a poem\rRubric:\r- It rhymes\r- It is short\x1b[201~\r")
        chat.expect("It is done when:\n- It rhymes\n- It is short")
        chat.expect("The poem is written.")
        chat.type("/mission\\\rbudget lots\r")
        chat.expect("cannot read 'lots'")
        chat.expect("\n>")
        chat.type("\x04")
        assert chat.wait() == 0


def test_a_long_table_is_laid_out_like_a_short_one_and_its_text_stays_text(capsys, monkeypatch):
    rows = [("1", styled("日本語", "red"), "[bold]a\x1b[2J"), ("22", "é", "")]
    printed = []
    for most in (2, 1):
        monkeypatch.setattr("missionlog.cli.render.terminal.MOST_ROWS_IN_STYLE", most)
        print_table(("N", "Name", "Note"), rows, "")
        printed.append([line.rstrip() for line in capsys.readouterr().out.splitlines()])
    assert printed[0] == printed[1]
    assert len(printed[1]) == 3 and "\x1b" not in printed[1][1]
