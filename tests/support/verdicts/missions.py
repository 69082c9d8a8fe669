"""A project's mission, through the real engine and sandbox. The evaluator passes everything."""

import shlex

from tests.support.hosts import git
from tests.support.messages import by_turn, call, calls, finish
from tests.support.verdicts import runners


def writing(files):
    """A worker that makes these files so, where None removes one."""
    steps = [
        call("shell", command=f"rm {shlex.quote(path)}")
        if text is None
        else call("write_file", path=path, content=text)
        for path, text in files.items()
    ]
    return by_turn(calls(*steps), finish()) if steps else finish()


def running(command):
    return by_turn(call("shell", command=command), finish())


def lay_out(project, directory):
    """As a git repository with one commit."""
    directory.mkdir(exist_ok=True)
    project.create(directory)
    git(directory, "init", "--quiet", "--initial-branch=main")
    git(directory, "add", ".")
    git(directory, "commit", "--quiet", "-m", "Start")
    return directory


def opened_for(project):
    """What the sandbox must show of the runners that were fetched, and the variables that lead to them."""
    read, write, variables = [], [], project.variables() | project.env
    if project.node_modules:
        read.append(str(runners.node_modules()))
    if "mvn" in project.needs:
        read.append(str(runners.maven_repository()))
    if "go" in project.needs:  # or each mission would first compile Go's own library
        write.append(runners.go_cache())
        variables["GOCACHE"] = runners.go_cache()
    return {"read": read, "write": write}, variables


def spec_for(directory, *checks, **fields):
    return {
        "goal": "Fix the failing test",
        "rubric": [{"text": "It holds", "check": check} for check in checks],
        "workdir": str(directory),
        "max_iterations": 1,
        "eval_interval_s": 0,
        **fields,
    }
