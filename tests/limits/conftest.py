"""The product in child processes whose memory is capped, so that input which blows up fails a test and nothing else."""

import os
import resource
import signal
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from tests.limits.capped import CAP_BYTES
from tests.support.commands import Serve
from tests.support.parts import require


def environment(tmp_path_factory):
    """Each of glibc's arenas takes 64 MiB of address space, and a machine with more cores gets more of them."""
    return {"MISSIONLOG_HOME": str(tmp_path_factory.mktemp("home")), "MALLOC_ARENA_MAX": "1"}


def cap(pid):
    require(None if hasattr(resource, "prlimit") else "capping another process's memory needs Linux")
    resource.prlimit(pid, resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """Calls a function in one child, which is kept since starting Python takes longer than any refusal."""
    with ProcessPoolExecutor(1, get_context("spawn")) as child:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in environment(tmp_path_factory).items():
                patch.setenv(name, value)
            cap(pid := child.submit(os.getpid).result())
        yield lambda function, *arguments: child.submit(function, *arguments).result()
        os.kill(pid, signal.SIGKILL)  # or one that is stuck would be waited for


@pytest.fixture(scope="module")
def capped_server(tmp_path_factory):
    with Serve("--role", "api", env=environment(tmp_path_factory)) as server:
        cap(server.process.pid)
        yield server
