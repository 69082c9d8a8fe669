"""A real `missionlog serve` with a scripted model, whose store has few or many of everything."""

import time
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import uvloop
from PIL import Image

from bench import standins
from bench.engines import engine_on
from bench.serving import new_store
from tests.support import messages as model
from tests.support.commands import Serve
from tests.support.messages_models import CLAUDE
from tests.support.servers import EXTERNAL
from tests.support.trees import FORTY_LINES, make_repository, write

CHECK = "python3 -m unittest"
TEST = "    def test_{}(self):\n        self.assertEqual(answer.ANSWER, 42)\n"
USAGE = {"model": "claude-sonnet-4-5", "input_tokens": 1000, "output_tokens": 100}


class Size(NamedTuple):
    missions: int  # ended ones, of 25 events each
    tasks: int  # in one mission
    things: int  # of each other kind, or as many as are allowed
    files: int  # that one mission changes, with as many tests
    turns: int  # of the model that changes them
    upload_bytes: int


SIZES = {"small": Size(3, 3, 3, 3, 3, 1000), "large": Size(10_000, 3000, 500, 2000, 150, 50 * 2**20)}


class Scene:
    def __init__(self, size, server, api, scratch):
        self.size, self.server, self.client, self.api, self.scratch = size, server, server.client, api, scratch
        self.hook = f"{api.url.removeprefix('http://')}/hook"  # no event that it is meant for occurs

    def fill_workspace(self):
        client = self.client
        client.save_agent({"name": "outside", "defaults": {"worker": "external"}})
        for number in range(self.size.things):
            name = f"n{number}"
            client.save_agent({"name": name, "instructions": FORTY_LINES})
            client.make_token("auditor", name)
            client.save_workspace(name)
            client.say(name, "/goal Wait", "outside")
            client.say("long", "/goal status")
            client.start({**self.spec(1), "propose": True, "metadata": {"batch": "idle"}})
            if number < 90:
                client.save_secret(name, "value")
                client.add_schedule("@yearly", self.spec(1))
                client.save_channel(name, f"json://{self.hook}")
                self.add_webhook(client.add_webhook)

    def add_webhook(self, add):
        return add(f"http://{self.hook}", types=["StoreRestored"], allow_private=True)

    def spec(self, tasks, **more):
        listed = [{"key": f"t{number}", "prompt": f"Do part {number} of the work"} for number in range(tasks)]
        return {"goal": "Report", "rubric": "It is done", "tasks": listed, "max_parallel": 100, **EXTERNAL, **more}

    def long_mission(self):
        """Its tasks are done, with artifacts, approvals and steering, but for one that waits for the signal `go`."""
        client, spec = self.client, self.spec(self.size.tasks, evaluate_on="idle")
        spec["tasks"].append({"key": "last", "wait_for": "go"})
        name, approvals = client.start(spec).id, self.size.things
        while jobs := client.claim("task", mission_id=name, limit=100):
            for job in jobs:
                if (approvals := approvals - 1) >= 0 and not job.context["approvals"]:
                    client.approve(client.ask_approval(job, "mail", {"to": job.id}))
                else:
                    artifact = {"name": job.task.key, "content": job.id + FORTY_LINES}
                    client.complete(job, {"summary": FORTY_LINES, "artifacts": [artifact]}, USAGE)
        for number in range(self.size.things):
            client.send("POST", f"/missions/{name}/steer", {"text": f"Advice number {number}"})
        return name

    def running_job(self, mission):
        self.client.add_task(mission, {"key": f"k{time.monotonic_ns()}"})
        return self.claim("task", mission)

    def claim(self, kind, mission):
        [job] = self.client.claim(kind, mission_id=mission, wait_s=30)
        return job

    def with_proposed_rubric(self, mission):
        """A fork of the long mission, whose evaluator has asked for another rubric."""
        fork = self.client.fork(mission).id
        self.client.stop_task(fork, "last")
        verdict = {"verdict": "blocked", "proposed_rubric": "Half is done", "proposal_evidence": "Half is gone"}
        self.client.complete(self.claim("evaluation", fork), verdict)
        return fork

    def settled(self, mission):
        return self.client.wait(mission, lambda now: now.settled, timeout_s=300)

    def project(self):
        """A new git checkout, whose tests fail until the scripted worker has been there."""
        root, picture = self.scratch / f"project-{time.monotonic_ns()}", BytesIO()
        Image.effect_noise((10 + self.size.things,) * 2, 50).save(picture, "PNG")
        tests = "import unittest, answer\nclass Answer(unittest.TestCase):\n"
        tests += "".join(map(TEST.format, range(self.size.files)))
        write(root, {f"src/{number}.txt": f"{number}\n{FORTY_LINES}" for number in range(self.size.files)})
        write(root, {"answer.py": "ANSWER = 0\n", "test_answer.py": tests, "plot.png": picture.getvalue()})
        make_repository(root)
        self.api.scripts["worker"] = model.by_turn(
            model.call("read_file", path="plot.png"),
            model.call("shell", command="sed -i 's/line 7/seven/' src/*.txt; echo 'ANSWER = 42' > answer.py"),
            *(
                model.call("shell", command=f"seq {turn} $(({turn} + 20)) >> notes.txt")
                for turn in range(self.size.turns)
            ),
            model.finish(),
        )
        return root

    def coding_mission(self):
        rubric = [{"text": "The tests pass", "check": {"run": CHECK}}]
        mission = self.settled(self.client.start({"goal": "Mend", "rubric": rubric, "workdir": str(self.project())}).id)
        if mission.status != "satisfied":
            raise RuntimeError(f"The mission is {mission.status}: {mission.verdict}")
        self.api.scripts["worker"] = model.finish()
        return mission.id


async def store_missions(store, count):
    async with engine_on(store) as engine:
        await standins.fill(engine, count)


@contextmanager
def scene_of(size, on_postgres):
    with new_store(on_postgres) as store, TemporaryDirectory() as scratch, model.MessagesServer(models=CLAUDE) as api:
        uvloop.run(store_missions(store, size.missions))
        env = {f"MISSIONLOG_{name.upper()}": value for name, value in store.items() if value}
        with Serve(env=api.env | env) as server:
            scene = Scene(size, server, api, Path(scratch))
            scene.fill_workspace()
            yield scene
