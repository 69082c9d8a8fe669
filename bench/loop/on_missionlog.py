"""The agent loop on `missionlog serve`, as it is installed: one mission of one model task for each session."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import httpx2

from bench.loop import meter, workload
from tests.support.ports import free_port

TOKEN = "agent-loop-made-up-token-0123456789"
AUTHORIZATION = {"Authorization": f"Bearer {TOKEN}"}


def run(api, folder, sessions, turns):
    spec = {"goal": "Read", "workdir": folder, "tasks": [{"key": "read", "prompt": workload.prompt(turns)}]}
    started = [api.post("/missions", json=spec).raise_for_status().json()["id"] for _ in range(sessions)]
    for mission in reversed(started):
        while (shown := api.get(f"/missions/{mission}").json())["status"] == "running":
            time.sleep(0.1)
        if shown["status"] != "completed":
            raise RuntimeError(f"A mission stopped: {shown}")


def until_it_listens(api, server):
    while server.poll() is None:
        with suppress(httpx2.ConnectError):
            return api.get("/stats")
        time.sleep(0.1)
    raise RuntimeError("The server ended.")


def main():
    parser = meter.argument_parser(__doc__)
    parser.add_argument("--under", default="", metavar="COMMAND", help="start Python so, as for a profiler")
    parser.add_argument("--in-turn", action="store_true", help="run the sessions one after another")
    options, port = parser.parse_args(), free_port()
    with tempfile.TemporaryDirectory() as home, workload.files_to_read() as folder, meter.model_url(options) as model:
        variables = {
            "PATH": os.environ["PATH"],
            "ANTHROPIC_BASE_URL": model,
            "ANTHROPIC_API_KEY": workload.KEY,
            "MISSIONLOG_HOME": home,
            "MISSIONLOG_TOKEN": TOKEN,
            "MISSIONLOG_DATABASE_URL": options.database,
            "MISSIONLOG_WORKER_SLOTS": str(max(32, options.sessions)),
            "MISSIONLOG_CONTEXT_TOKENS": "1000000",  # so that it keeps the whole conversation, as the peers do
        }
        command = [sys.executable, *options.under.split(), "-m", "missionlog.cli", "serve", "--port", str(port)]
        with (
            subprocess.Popen(command, env=variables, cwd=home, stdout=subprocess.DEVNULL) as server,
            httpx2.Client(base_url=f"http://127.0.0.1:{port}/v1", headers=AUTHORIZATION, timeout=120) as api,
        ):
            try:
                until_it_listens(api, server)
                run(api, folder, workload.WARM_UP_SESSIONS, workload.WARM_UP_TURNS)
                measured = meter.Meter(options, model, server.pid)
                for sessions in [1] * options.sessions if options.in_turn else [options.sessions]:
                    run(api, folder, sessions, options.turns)
                measured.report()
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
