import re

import pytest

from missionlog.cli import application
from missionlog.client import Client
from missionlog.domain.mission.known_guests import KNOWN_GUESTS
from tests.support import messages as model
from tests.support.commands import Started, missionlog
from tests.support.messages import MessagesServer
from tests.support.servers import EXTERNAL

HOSTILE = "[red]x[/red] [/nope] :smile: \x1b]0;title\x07 \x1b[2J \x9b \u202e"


def start(server, **fields):
    tasks = [{"key": "a", "prompt": "Do a"}]
    return server.client.start({"goal": "Do the work", "rubric": "It is done", "tasks": tasks, **EXTERNAL, **fields})


def test_the_overview_lists_every_command_in_its_group():
    printed = missionlog("--help").out
    commands = application.app_with().commands
    listed = re.findall(r"^  ([a-z-]+)  ", printed, re.MULTILINE)
    assert sorted(listed) == sorted(name for name, command in commands.items() if not command.hidden)
    [steer] = [group for group in printed.split("\n\n") if group.startswith("Steer\n")]
    assert "  pause       Start nothing new\n" in steer and "  resume  " in steer and "  approve  " not in steer


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"MISSIONLOG_WORKER_SLOTS": "many"}, "MISSIONLOG_WORKER_SLOTS: "),
        ({"MISSIONLOG_URL": "127.0.0.1:8470", "MISSIONLOG_TOKEN": "t"}, "is not an address"),
        ({"MISSIONLOG_TOKEN": "\u201csecret\u201d"}, "MISSIONLOG_TOKEN: write it in ASCII"),
        ({"MISSIONLOG_HOME": "/dev/null/home"}, "Not a directory"),
    ],
)
def test_a_bad_setting_is_named(here, monkeypatch, env, cause):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    done = here("ls")
    assert done.code == 2 and cause in done.err


def test_the_host_token_is_not_sent_to_another_server(here, server, monkeypatch):
    monkeypatch.setenv("MISSIONLOG_URL", server.url)  # it would accept that token, but is not a known `serve`
    done = here("ls")
    assert done.code == 2 and "set MISSIONLOG_TOKEN" in done.err


def test_a_unique_start_or_end_of_an_id_is_enough(here, served):
    first, _ = start(served).id, start(served).id
    assert here("show", first[:-1], "--json").json["id"] == here("show", first[-8:], "--json").json["id"] == first
    assert "more than one mission" in here("cancel", "m").err
    assert "more than one mission is active" in here("pause").err
    assert "there is no mission" in here("cancel", "").err


def test_a_short_id_serves_for_events_and_webhooks_too(here, served):
    mission = start(served).id
    assert mission in here("tail", "--mission", mission[-8:], "--after", 0, "--count", 1).out
    served.client.cancel(mission)
    served.wait(mission)  # so that nothing is ever sent
    made = here("webhook", "add", served.url, "--allow-private", "--mission", mission[-8:], "--json").json
    assert made["mission_id"] == mission
    assert here("webhook", "rm", made["id"][-6:]).out == f"Removed {made['id']}.\n"


def test_a_goal_without_quotes_is_refused_with_the_remedy(here):
    done = here("run", "Fix", "the", "tests")
    assert done.code == 2 and "in quotes" in done.err


def test_help_explains_a_command():
    assert missionlog("help", "run").out.startswith("Usage: missionlog run")


def test_a_search_that_finds_nothing_does_not_deny_that_there_are_missions(here, served):
    start(served)
    assert here("ls", "zebra").out == "No mission fits.\n"


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ((), 3),
        (("--active",), 2),
        (("--limit", 2), 2),
        (("--status", "cancelled"), 1),
        (("ZÈBRE",), 1),
        (("--metadata", "team=red", "--agent", "default"), 1),
    ],
)
def test_the_list_is_the_same_with_no_server(here, served, monkeypatch, arguments, count):
    start(served, goal="Count each zèbre")
    start(served, metadata={"team": "red"})
    served.client.cancel(start(served).id)
    served.client.save_workspace("other")
    with Client(served.url, served.client.make_token("operator", workspace="other").token) as other:
        other.start({"goal": "Theirs", "tasks": [{"key": "a"}], **EXTERNAL})
    from_server = here("ls", "--json", *arguments)
    monkeypatch.delenv("MISSIONLOG_URL")
    assert here("ls", "--json", *arguments) == from_server
    assert len(from_server.json) == count


@pytest.mark.parametrize(("option", "value"), [("--agent", "a b"), ("--owner", "\x01"), ("--limit", 10**30)])
def test_a_bad_filter_is_named_with_no_server(here, option, value):
    done = here("ls", option, value)
    assert done.code == 2 and option.removeprefix("--") in done.err


def test_a_fork_reads_its_rubric_from_a_file(here, served, tmp_path):
    (tmp_path / "rubric.md").write_text("- It is short\n")
    forked = here("fork", start(served).id, "--rubric", "rubric.md", "--json").json
    assert forked["rubric"][0]["text"] == "It is short"


def test_each_steering_command_reaches_the_mission(here, served):
    mission = start(served).id
    for verb, *rest in [
        ("pause", "--reason", "lunch"),
        ("resume",),
        ("budget", "1.5M"),
        ("budget", "--max-iterations", 30),
        ("steer", "Be brief"),
        ("signal", "go", "--data", '{"n": 1}'),
        ("add-task", "b", "Do b", "--after", "a"),
        ("redirect", "a", "Try harder"),
        ("stop", "b"),
    ]:
        assert here(verb, mission, *rest).code == 0
    shown = here("show", "--json").json
    assert (shown["budget"], shown["max_iterations"], shown["steering"]) == (1_500_000, 30, ["Be brief"])
    tasks = here("tasks", "--json").json
    assert [(task["directives"], task["status"]) for task in tasks] == [(["Try harder"], "pending"), ([], "cancelled")]
    assert served.claim("task").context["signals"] == {"go": {"n": 1}}
    assert "Paused (user): lunch" in here("feed").out
    assert here("cancel", mission, "--cascade", "--json").json["status"] == "cancelled"
    assert here("show", "--at", 1, "--json").json["budget"] is None
    assert (here("ls", "--active", "--json").json, here("stats", "--json").json["by_status"]) == ([], {"cancelled": 1})
    assert here("pause", mission).code == 2


def test_a_plan_is_printed_in_the_form_that_replaces_it(here, served, tmp_path):
    mission = start(served, propose=True).id
    (tmp_path / "plan.yaml").write_text(here("plan", mission).out + "- {key: b, prompt: no, depends_on: [a]}\n")
    assert here("plan", mission, "plan.yaml").code == 0
    assert [task["prompt"] for task in here("launch", "--json").json["tasks"]] == ["Do a", "no"]


@pytest.mark.parametrize(("verb", "status"), [("approve", "approved"), ("deny", "denied")])
def test_an_approval_shows_every_character_and_is_decided(here, served, verb, status):
    mission = start(served)
    approval = served.client.ask_approval(served.claim("task"), "pay", {"to": "bo\u200bb\x1b[8m"})
    waiting = here("watch")
    assert waiting.code == 3 and f"missionlog {verb} {approval}" in waiting.out
    assert r'"to": "bo\u200bb\u001b[8m"' in here("approvals", mission.id).out
    assert "Approval needed" in here("inbox").out
    assert here(verb, approval[-8:], "--json").json["status"] == status


@pytest.mark.parametrize(("verb", "rubric"), [("accept", "It is half done"), ("reject", "It is done")])
def test_a_proposed_rubric_is_shown_beside_the_present_one(here, served, verb, rubric):
    mission = start(served)
    served.client.complete(served.claim("task"))
    blocked = {"verdict": "blocked", "proposed_rubric": "It is half done", "proposal_evidence": "Half is gone"}
    served.client.complete(served.claim("evaluation"), blocked)
    assert re.search("It is done.*It is half done", here("show").out)
    assert here(verb, mission.id, "--json").json["rubric"][0]["text"] == rubric


def test_text_never_acts_as_markup_or_escapes(here, served, monkeypatch):
    start(served, goal=HOSTILE, rubric=HOSTILE, evaluator="external")
    artifact = {"name": "[/nope]", "content": HOSTILE}
    served.client.complete(served.claim("task"), {"summary": HOSTILE, "artifacts": [artifact]})
    served.client.complete(served.claim("evaluation"), {"verdict": "failed", "explanation": HOSTILE})
    for command in ("ls", "show", "watch", "tasks", "feed", "artifacts"):
        for flags in ((), ("--json",)):
            printed = here(command, *flags).out
            assert "[/nope]" in printed and not re.search("[\x1b\x07\x9b\u202e]", printed), command
    assert here("artifacts", "m", "[/nope]").out == HOSTILE  # what is piped to a file is the artifact itself


def test_a_locale_that_lacks_a_character_breaks_nothing(served):
    start(served, goal="Tidy the café 🚀")
    done = missionlog("pause", env={"PYTHONIOENCODING": "ascii"})
    assert done.code == 0 and r"caf\xe9" in done.out


def test_watching_outlasts_a_restart_of_the_server(served):
    start(served, rubric=None)
    with Started("watch") as watch:
        watch.expect("It waits for an external task")
        served.stop()
        watch.expect("Trying again")
        served.start()
        served.client.complete(served.claim("task"))
        assert watch.wait().code == 0


def test_agents_tokens_and_credits_are_administered(here, served, tmp_path):
    (tmp_path / "agents.yaml").write_text("- name: careful\n  require_approval: [shell]\n- name: other\n")
    assert here("agents", "apply", "agents.yaml").code == here("agents", "remove", "other").code == 0
    assert {agent["name"] for agent in here("agents", "--json").json} == {"default", "careful", *KNOWN_GUESTS}
    assert here("agents", "show", "careful").out == "name: careful\nrequire_approval:\n- shell\n"

    token = here("tokens", "make", "auditor", "--name", "ann").out.strip()
    assert served.connect(token).whoami().name == "ann"
    here("tokens", "revoke", here("tokens", "--json").json[0]["id"][-6:])
    assert here("tokens", "--json").json == []

    assert here("credits", "--workspace", "other", "grant", "5").code == 2
    assert "unmetered" in here("credits").out
    assert "12.50 available" in here("credits", "grant", "12.5").out
    assert here("parked", "--json").json == [] and "no parked item" in here("retry", "x").err


def test_a_token_that_is_not_the_host_admins_runs_in_a_new_directory(here, served, mission_file, monkeypatch):
    monkeypatch.setenv("MISSIONLOG_TOKEN", served.client.make_token("operator").token)
    done = here("run", mission_file(worker="external", tasks=[{"key": "a", "prompt": "Go"}]), "--detach", "--json")
    assert (done.code, done.json["workdir"]) == (0, None)


def test_a_piped_message_is_followed_to_its_answer(here):
    with MessagesServer(worker=model.text("Paris."), classifier=model.answer(size="simple")) as api:
        done = missionlog("chat", input="What is the capital\nof France?\n", env=api.env)
    assert done.code == 0 and "Paris." in done.out
    assert "is completed" in here("chat", "/mission status").out
    assert "Paris." in here("transcript").out
    assert "set ANTHROPIC_API_KEY" in here("chat", "And of Spain?").err
