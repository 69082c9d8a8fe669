"""Random work on files by parallel agents, in a real server that is killed meanwhile."""

import random
import re
from typing import NamedTuple

from missionlog.agents.environment import sandbox
from missionlog.client.missions import is_at_rest
from tests.support import messages as model
from tests.support.commands import Serve
from tests.support.parts import require
from tests.support.servers import PATIENCE_S, eventually
from tests.support.trees import FORTY_LINES, make_repository, read_tree, sh, write

SEEDS = range(3)
TASKS, STEPS, KILLS = 3, 4, 1  # more seeds and kills make a longer search
NAMES = ["a", "b", "c", "dir/d", "dir/e"]
TOKEN = re.compile(rb"token-\w+")
# Keeps both sides of every conflict, so that it drops no write.
RESOLVE = r"""
    grep -rl --exclude-dir=.git 'missionlog conflict' . | xargs -r sed -i '/missionlog conflict/d'
    find . -depth -name '*.missionlog-conflict' -exec sh -c 'mv "$1" "$(mktemp -u "$1.XXXXXX")"' - {} \;
"""


class Step(NamedTuple):
    command: str
    deletes: str | None = None


def random_step(dice, token):
    """Each write adds a token that no other has, and says so if it worked."""
    name, said = dice.choice(NAMES), f"&& echo wrote {token}"
    edit = Step(f"sed -i '{dice.choice([3, 3, 20, 35])}a {token}' {name} && grep -q {token} {name} {said}")
    return dice.choice(
        [
            *[edit] * 4,
            Step(f"echo {token} >> {name} {said}"),
            Step(f"mkdir -p new && printf '\\0 {token} ' >> new/binary {said}"),
            Step(f"mv {name} moved-{token[6:]}"),
            Step(f"chmod {dice.choice(['600', '755'])} {name}"),
            Step(f"ln -sfn {name} link"),
            Step(f"rm {name}", name),
            Step("rm -r dir", "dir"),
        ]
    )


class Case:
    def __init__(self, seed, directory):
        dice, self.directory = random.Random(seed), directory
        write(directory, {name: f"{name}\n{FORTY_LINES}" for name in NAMES})
        sh(directory, "ln -s a link; chmod 640 b")
        if seed % 2:
            make_repository(directory)
        self.first = read_tree(directory)
        keys = [f"s{seed}t{number}" for number in range(TASKS)]
        self.steps = {key: [random_step(dice, f"token-{key}n{n}") for n in range(STEPS)] for key in keys}
        self.gives_up = dice.choice([None, *keys])

    def start(self, client):
        tasks = [{"key": key, "prompt": "Work", "max_attempts": KILLS + 5} for key in self.steps]
        self.id = client.start({"goal": "Work", "tasks": tasks, "workdir": str(self.directory)}).id

    def reply(self, request):
        steps = self.steps[request.task]
        if request.turn < STEPS:
            return model.call("shell", command=steps[request.turn].command)
        if request.task == self.gives_up:
            return model.call("give_up", reason="It cannot be done")
        return model.call("shell", command=RESOLVE) if "conflict" in request.last else model.finish()

    def tokens_in(self, client, change, version):
        return set(TOKEN.findall(b"".join(client.file(self.id, change.path, change.task, version))))

    def must_have_lost_nothing(self, client, written):
        """A write that an agent was told of is on record, and in the files unless somebody who had it deleted it."""
        mission = client.wait(self.id, is_at_rest, PATIENCE_S)
        assert {task.key for task in mission.tasks if task.status != "completed"} == {self.gives_up} - {None}
        by_content, recorded, deleted = {}, set(), set()
        changes = list(client.changes(self.id))
        for change in {(each.version, each.path): each for each in changes}.values():
            if change.after and change.after.kind == "file":
                by_content[change.after.sha256] = self.tokens_in(client, change, change.version)
                recorded |= by_content[change.after.sha256]
        for event in client.events(self.id):
            for change in event.data["changes"] if event.name == "FilesMerged" else ():
                if change.get("after") and change["after"]["kind"] == "file":
                    merged = client.file(self.id, change["path"], at=int(event.sequence))
                    by_content[change["after"]["sha256"]] = set(TOKEN.findall(b"".join(merged)))
        for change in changes:
            doomed = {step.deletes for step in self.steps[change.task]}
            if change.kind == "deleted" and change.merged and doomed & {change.path, change.path.partition("/")[0]}:
                deleted |= by_content.get(change.before.sha256, set())
        tree = read_tree(self.directory)
        text = b" ".join(content for _, content in tree.values() if isinstance(content, bytes))
        present = set(TOKEN.findall(text))
        for key in self.steps:
            assert written[key] <= recorded
            assert not written[key] & present if key == self.gives_up else written[key] <= present | deleted
        assert b"missionlog conflict" not in text and not any(path.endswith("-conflict") for path in tree)

    def must_be_undoable(self, client):
        last = read_tree(self.directory)
        assert last != self.first
        client.undo(self.id)
        assert read_tree(self.directory) == self.first
        client.undo(self.id, redo=True)
        assert read_tree(self.directory) == last


def test_no_write_is_lost_unseen_and_undo_gives_back_the_first_tree(tmp_path):
    require(sandbox.unavailable())
    cases = [Case(seed, tmp_path / str(seed)) for seed in SEEDS]
    by_task = {key: case for case in cases for key in case.steps}
    with model.MessagesServer(worker=lambda request: by_task[request.task].reply(request)) as api:
        env = api.env | {"MISSIONLOG_LEASE_S": "2"}
        for kill in range(1, KILLS + 1):
            with Serve(env=env) as server:  # the end of the block is a SIGKILL
                for case in cases if kill == 1 else ():
                    case.start(server.client)
                wanted = len(by_task) * (STEPS + 1) * kill // (KILLS + 1)
                eventually(lambda wanted=wanted: len(api.of("worker")) >= wanted)
        with Serve(env=env) as server:
            for case in cases:
                server.client.wait(case.id, is_at_rest, PATIENCE_S)
            written = {key: set() for key in by_task}
            for request in api.of("worker"):
                written[request.task].update(re.findall(rb"wrote (token-\w+)", request.last.encode()))
            assert sum(map(len, written.values())) >= len(by_task) // 2
            for case in cases:
                case.must_have_lost_nothing(server.client, written)
                case.must_be_undoable(server.client)
