from uuid import uuid4

from missionlog.agents.guests import wire
from tests.support.guests import processes_with, scripted


def test_a_guest_that_misbehaves_gives_one_message_with_its_error_output_and_leaves_no_process(
    server, start, monkeypatch
):
    monkeypatch.setattr(wire, "MAX_MESSAGES", 500)
    mark = uuid4().hex
    noisy = f"""
subprocess.Popen(["sh", "-c", "sleep 3600; : {mark}"], start_new_session=True, stdout=subprocess.DEVNULL)
print("early " * 9000, "its last words", file=sys.stderr, flush=True)
"""
    at_the_start = {
        "speaks version 99 of the Agent Client Protocol": scripted(before=noisy + "VERSION = 99"),
        "not the Agent Client Protocol: 'Welcome!'": scripted(before=noisy + "print('Welcome!', flush=True)"),
        "is not signed in (Log in)": scripted("raise Refusal(-32000, 'Log in', None)", before=noisy),
        "not one of the mission's": scripted("model(model='other')", before=noisy),
    }
    in_a_turn = {
        "ended with status 7": scripted("os._exit(7)", before=noisy),
        "ToolCallStart that is not valid": scripted("update('tool_call'); hang()", before=noisy),
        "with a line of over 16 MiB": scripted("while True: sys.stdout.write('x' * 2**20)", before=noisy),
        "flooded its output, with 501 messages": scripted("while True: say('')", before=noisy),
        "flooded its error": scripted("while True: os.write(2, b' its last words' * 2**16)", before=noisy),
    }
    missing = start({"command": ["no-such-agent"], "install": "ask for it"})
    missions = {why: start(guest) for why, guest in (at_the_start | in_a_turn).items()}

    assert server.wait(missing).pause_detail == "the guest `no-such-agent` is not on PATH; install it with: ask for it"
    for why, started in missions.items():
        mission = server.wait(started)
        message = mission.pause_detail if why in at_the_start else mission.tasks[0].error
        assert why in message and "its last words" in message and len(message) < 3000, why

    # On a busy machine, so short a limit can pass before the guest has begun.
    hanging = server.wait(start(scripted("hang()", before=noisy, timeout_s=1)))
    assert " hangs: " in (hanging.pause_detail or hanging.tasks[0].error)
    assert not processes_with(mark)
