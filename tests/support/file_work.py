"""Missions whose scripted agents change files, through the real engine and the real sandbox."""

from missionlog.agents.environment import sandbox
from tests.support import messages as model
from tests.support.parts import require


def work(server, directory, fails=(), **scripts):
    """Each keyword is a task, with a shell command or a list of them. The tasks run in turn.

    `server` comes from the fixture `with_agents`.
    """
    require(sandbox.unavailable())

    def worker(request):
        key, script = request.task, scripts[request.task]
        commands = [script] if isinstance(script, str) else script
        assert not any(result.get("is_error") for result in request.results), request.last
        if request.turn < len(commands):
            return model.call("shell", command=commands[request.turn]).saying(f"Step {request.turn + 1} of {key}.")
        return model.call("give_up", reason="It cannot be done") if key in fails else model.finish()

    server.provider.scripts["worker"] = worker
    tasks = [{"key": key, "prompt": f"Do {key}.", "max_attempts": 1} for key in scripts]
    return server.run(goal="Tidy up", tasks=tasks, workdir=directory and str(directory), max_parallel=1)
