"""The secrets in a working directory are in no request, event, blob or export, and no agent changes them."""

import os
import shutil

import pytest

from missionlog.agents.secrets import names
from missionlog.agents.secrets.stand_ins import HIDDEN, stand_in_for
from tests.support.hosts import git, repository, write
from tests.support.messages import by_turn, call, calls, finish, plan, verdict

ENV = "PORT=8000\nPAYMENTS_SECRET_KEY=canary7a1b2c3d4e\nDB_URL=postgres://app:canary9z8y7x@localhost/app\nDB_PASS=postgres\n"


def key(word):
    return f"-----BEGIN PRIVATE KEY-----\n{word}{'Ab1' * 20}\n-----END PRIVATE KEY-----\n"


SECRETS = {
    ".env": ENV,
    "api/.env.local": "export TOKEN='canary'\r\n",
    ".npmrc": "fund=false\n//registry.test/:_authToken=canary-npm\n",
    "deploy/server": key("canary"),
    "deploy/.netrc": "machine a.test login me password canary",
    "config/linked.txt": "PASSWORD=canary\n",
    "build/app/.env": "KEY=canary\n",
    "data/deep/.env": "KEY=canary\n",
    ".venv/pip.conf": "[global]\nindex-url = https://me:canary@packages.test/simple\n",
}
# Everything in the directory that is not packed by git, in a form that no mask knows.
ENCODED = "find -L . -type f -not -path '*/objects/*' -not -path '*/hooks/*' -size -9 | xargs cat | rev"


@pytest.fixture
def directory(project, monkeypatch):
    monkeypatch.setattr("missionlog.agents.files.layout.MAX_IGNORED", (3, 2**20))
    public = {".env.example": "DB_PASS=postgres\n", "tests/fixture.pem": key("fixture"), ".env.test": "KEY=fixture\n"}
    repository(project, public | {".gitignore": ".env\nbuild\ndata\n"})
    write(project, SECRETS | {f"data/{number}": "" for number in range(4)})
    git(project, "remote", "add", "origin", "https://me:canary-git@code.test/app.git")
    os.link(project / ".env", project / "hard-link")
    (project / "soft-link").symlink_to(".env")
    (project / "config/.env").symlink_to("linked.txt")
    return project


@pytest.fixture
def spec(spec, directory):
    return spec | {"workdir": str(directory), "sandbox": None}


@pytest.fixture
def assert_nothing_leaked(api, server, home):
    def check(mission):
        exported = server.client.http.get(f"/missions/{mission.id}/export").raise_for_status().content
        diff = server.client.http.get(f"/missions/{mission.id}/diff").raise_for_status().content
        stored = [file.read_bytes() for file in (*home.glob("*.db*"), *home.glob("files/*/contents/*"))]
        assert any(b"Write the report" in each for each in stored)
        for place in (exported, diff, *stored, *(repr(request.body).encode() for request in api.requests)):
            for form in (b"canary", b"yranac"):
                assert form not in place, place[max(place.find(form) - 200, 0) :][:300]

    return check


def results(api, turn):
    return [result["content"] for result in api.of("worker")[turn].results]


def reading():
    paths = [*SECRETS, "hard-link", "soft-link", ".git/config"]
    return [*(call("read_file", path=path) for path in paths), call("search_files", pattern="c.nary|PORT")]


def assert_untouched(directory):
    assert {name: (directory / name).read_bytes().decode() for name in SECRETS} == SECRETS


def test_agents_see_stand_ins_in_every_tool_and_none_is_written_back(
    api, server, spec, directory, assert_nothing_leaked
):
    harm = "echo A=1 >> .env; sed -i s/PORT/P/ .env; rm -f .npmrc; mv .env moved; cp .env .env.production; mv api web"
    api.scripts["worker"] = by_turn(
        calls(*reading(), call("save_artifact", name="env", path=".env")),  # on the directory itself
        calls(
            call("shell", command=ENCODED), call("shell", command="cat .env.test tests/*; git remote -v"), *reading()
        ),
        calls(
            call("shell", command=f"{harm}; mkdir new; echo KEY=its-own > new/.env"),
            call("write_file", path=".env", content="A=1"),
        ),
        finish(),
    )
    rubric = [{"text": "It is shown", "check": {"run": f"{ENCODED}; grep its-own new/.env"}}]
    mission = server.wait(server.client.start(spec | {"rubric": rubric}), lambda now: now.settled)
    assert mission.status == "satisfied"
    assert_nothing_leaked(mission)
    shown = f"PORT=8000\n2\tPAYMENTS_SECRET_KEY={HIDDEN}\n3\tDB_URL=postgres://app:{HIDDEN}@localhost/app\n4\tDB_PASS=postgres"
    assert shown in results(api, 1)[0] and shown in results(api, 2)[2]
    assert "0008=TROP" in results(api, 2)[0]
    assert f"KEY=fixture\n{key('fixture')}origin\thttps://me:{HIDDEN}@code.test" in results(api, 2)[1]
    assert "holds secrets" in results(api, 3)[1]
    assert_untouched(directory)
    assert not any(HIDDEN.encode() in file.read_bytes() for file in directory.rglob("*") if file.is_file())
    server.client.undo(mission.id)
    assert_untouched(directory)
    assert not (directory / "new").exists()


def test_a_file_that_is_opened_on_purpose_is_real_and_masked(api, server, spec, directory, assert_nothing_leaked):
    write(directory.parent, {".pypirc": "[pypi]\npassword = canary-pypi\n"})
    command = "cat .env ~/.pypirc api/.env.local; cp .env kept.txt; . ./.env; echo ${#PAYMENTS_SECRET_KEY} long"
    api.scripts["worker"] = by_turn(calls(call("read_file", path=".env"), call("shell", command=command)), finish())
    mission = server.wait(server.client.start(spec | {"sandbox": {"read": [".env", "~/.pypirc"]}}))
    read, ran = results(api, 1)
    assert "KEY=[masked $PAYMENTS_SECRET_KEY]" in read and "16 long" in ran and "[masked $password]" in ran
    assert_nothing_leaked(mission)


def test_with_no_sandbox_file_tools_show_stand_ins_and_output_is_masked(api, server, spec, assert_nothing_leaked):
    command = call(
        "shell", command="cat .env deploy/* deploy/.netrc api/.env.local .npmrc; git remote -v; cp .env kept.txt"
    )
    api.scripts["worker"] = by_turn(
        calls(*reading(), command, call("edit_file", path=".env", old="8000", new="1")), finish()
    )
    mission = server.wait(server.client.start(spec | {"sandbox": False}))
    *_, ran, edited = results(api, 1)
    assert "KEY=[masked $PAYMENTS_SECRET_KEY]" in ran and "holds secrets" in edited
    assert_nothing_leaked(mission)


def test_what_a_persons_own_command_does_to_secrets_is_not_logged_and_can_be_undone(
    server, spec, directory, assert_nothing_leaked
):
    command = "grep KEY .env > tests/fixture.pem; echo NEW_KEY=can''ary2 >> .env; mv .npmrc notes; rm deploy/.netrc"
    mission = server.client.start(spec | {"rubric": [], "tasks": [{"key": "own", "run": command}]})
    assert server.wait(mission, lambda now: now.settled).status == "completed"
    server.client.undo(mission.id)
    assert_untouched(directory)
    assert (directory / "tests/fixture.pem").read_text() == key("fixture") and not (directory / "notes").exists()
    server.client.undo(mission.id, redo=True)
    assert (directory / ".env").read_text() == ENV + "NEW_KEY=canary2\n"
    assert_nothing_leaked(mission)


def test_the_planner_and_the_evaluator_see_stand_ins(api, server, spec, assert_nothing_leaked):
    read = call("read_file", path="hard-link")
    api.scripts["planner"] = by_turn(read, plan("work"))
    api.scripts["evaluator"] = by_turn(calls(read, call("shell", command=ENCODED)), verdict())
    mission = server.wait(server.client.start(spec | {"tasks": []}))
    assert HIDDEN in api.of("planner")[1].results[0]["content"]
    assert HIDDEN[::-1] in api.of("evaluator")[1].results[1]["content"]
    assert_nothing_leaked(mission)


def test_an_experiment_sees_a_stand_in_for_a_committed_file(api, server, directory, assert_nothing_leaked):
    git(directory, "add", "--force", ".env")
    git(directory, "commit", "--quiet", "-m", "Add the settings")
    api.scripts["worker"] = by_turn(call("shell", command="rev .env; git show HEAD:.env"), finish())
    research = {"repo": str(directory), "score": "echo 1", "direction": "maximize"}
    spec = {"goal": "Write the report", "rubric": "It is short", "research": research, "max_iterations": 1}
    mission = server.wait(server.client.start(spec))
    assert HIDDEN[::-1] in results(api, 1)[0] and "[masked $PAYMENTS_SECRET_KEY]" in results(api, 1)[0]
    assert_nothing_leaked(mission)


def test_a_worktrees_repository_shows_no_token(api, server, spec, directory, assert_nothing_leaked):
    git(directory, "worktree", "add", "--quiet", directory.with_name("branch"))
    shutil.rmtree(directory / ".venv")
    api.scripts["worker"] = by_turn(call("shell", command="git remote -v | rev"), finish())
    mission = server.wait(server.client.start(spec | {"workdir": str(directory.with_name("branch"))}))
    assert HIDDEN[::-1] in results(api, 1)[0]
    assert_nothing_leaked(mission)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_stand_in_has_no_secret_however_the_file_is_written(encoding, line_end):
    secret = [
        "API_KEY=canary",
        "  export DB_PASSWORD = 'é canary #1' # the old one was canary20240101",
        'CERT_SECRET="first\ncanary"',
        'SALT="""\ncanary\n"""',
        "PASS=one\\\ncanary",
        "# OLD_TOKEN=canary",
        "# the password: canary",
        "password: canary",
        "STRIPE=sk_live_canary",
        "PASSWORD_DB=canary",
        '$env:API_KEY = "canary"',
        "DB_URL=postgres://me:123/canary@db/app",
        "REDIS_URL=redis://:can@canary@localhost:6379/0",
        "API_URL=https://api.test/v1?token=canary&page=1",
        "CONNECTION=Server=db;Password=canary;",
        "SLACK_WEBHOOK_URL=https://hooks.test/canary",
        "canary0123456789",
        'UNCLOSED_KEY="canary',
        'NEXT_KEY="canary"',
    ]
    plain = ["DEBUG=true", "# Settings: see the wiki", "NODE_ENV=production", "AUTH_URL=http://localhost:3000/api/auth"]
    plain += ["MAX_TOKENS=4096", "EMPTY_KEY=", "OTHER_KEY=${API_KEY}", "AWS_REGION=eu-west-1", "S3_BUCKET=my-files"]
    for lines in (secret + plain, *([line] for line in secret)):
        written = "\n".join(lines).replace("\n", line_end).encode(encoding)
        shown = stand_in_for(written, "variables").content.decode()
        assert "canary" not in shown and set(plain).intersection(lines) <= set(shown.splitlines())
    assert stand_in_for(line_end.join(plain).encode(encoding), "variables") is None


def test_names_tell_secrets_from_source():
    secret = [".env", "a/.ENV.Local", ".env (1)", ".env.txt", ".env~", "prod.env", ".envrc", ".git/modules/a/config"]
    assert all(map(names.kind_of, [*secret, ".netrc.bak", "a/.aws/credentials", "id_ed25519"]))
    source = [".env.example", "sample.env", "env.py", "process.env.ts", ".environment", "secrets.py", "id_rsa.pub"]
    assert not any(map(names.kind_of, [*source, "config", ".env/lib/a.py"]))
