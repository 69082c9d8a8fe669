"""The short forms of `python -m bench.faults`."""

from copy import deepcopy

import pytest

from tests.support import faults, promises
from tests.support import postgres as postgres_part
from tests.support.parts import require


def test_every_promise_is_kept_while_each_part_fails_in_turn_and_each_check_can_fail(own_kafka, home):
    require(postgres_part.missing())
    require(faults.missing_small_disk())
    figures, evidence = faults.run_on_cluster(own_kafka, home, missions=60, faults=10, seed=1)
    assert figures["missions"]["satisfied"] >= 40, figures  # the model's faults may stop a few
    assert figures["leases_lost"] >= 1, figures
    assert {f"model: {name}" for name in faults.BAD_REPLIES} <= figures["faults"].keys()

    # In this test, so that the run is not made again by another of xdist's processes.
    assert BREACHES.keys() == set(promises.PROMISES)
    for promise, breaches in BREACHES.items():
        for breach in breaches:
            breach(Tampering(tampered := deepcopy(evidence)))
            with pytest.raises(AssertionError):
                promise(tampered)


def test_every_promise_is_kept_on_sqlite_through_kills_and_a_full_disk(home):
    require(faults.missing_file_limits())
    figures, _ = faults.run_on_sqlite(home, missions=15, faults=3, seed=1)
    assert figures["missions"]["satisfied"] >= 10, figures
    assert figures["leases_lost"] >= 1, figures


class Tampering:
    """The evidence about one mission that was steered and satisfied."""

    def __init__(self, evidence):
        self.evidence = evidence
        self.id = next(
            id for id, advice in evidence.acknowledged.items() if advice and evidence.listed[id] == "satisfied"
        )
        self.shown, self.events = evidence.missions[self.id], evidence.log["mission"][self.id]
        self.heard = evidence.heard["mission"]

    def first(self, name):
        return next(event for event in self.events if event["type"] == name)

    def repeat(self, *names):
        self.events += map(self.first, names)

    def hang(self):
        self.shown.update(settled=False, waiting_for=[])
        del self.events[self.events.index(self.first("MissionEnded")) :]

    def bill_again(self):
        account = self.evidence.log["account"]["default"]
        account += [event for event in account if event["data"].get("mission") == self.id]

    def lose_record(self, kind):
        heard = self.evidence.heard[kind]
        heard[:] = [record for record in heard if record != heard[-1]]


BREACHES = {
    promises.each_acknowledged_command_took_effect_once: [
        lambda it: it.evidence.log["mission"].pop(it.id),
        lambda it: it.evidence.log["mission"].update(twin=it.events),
        lambda it: it.events.remove(it.first("MissionSteered")),
        lambda it: it.repeat("MissionSteered"),
    ],
    promises.each_job_has_one_result_and_from_the_holder_of_its_lease: [
        lambda it: it.repeat("TasksPlanned"),
        lambda it: it.repeat("TaskCompleted"),
        lambda it: it.repeat("VerdictRecorded"),
        lambda it: it.repeat("TaskStarted", "TaskCompleted"),
        lambda it: it.first("TaskCompleted").update(actor="an earlier holder"),
    ],
    promises.no_fault_of_the_provider_or_the_disk_used_an_attempt_or_paused_a_mission: [
        lambda it: it.events.append({"type": "TaskFailed", "data": {"error": "No space left on device"}}),
        lambda it: it.events.append({"type": "MissionPaused", "data": {"detail": "503: it went wrong"}}),
    ],
    promises.each_mission_ended_once_or_names_what_it_waits_for: [Tampering.hang, lambda it: it.repeat("MissionEnded")],
    promises.each_settled_mission_was_billed_once: [Tampering.bill_again],
    promises.the_views_equal_the_log: [
        lambda it: it.evidence.listed.update({it.id: "running"}),
        lambda it: it.evidence.unsound.append("a view differs from a replay"),
    ],
    promises.the_topics_equal_the_log: [
        lambda it: it.lose_record("mission"),
        lambda it: it.lose_record("account"),
        lambda it: it.heard.reverse(),
        lambda it: it.heard[0][1].update(data={"changed": True}),
    ],
    promises.nothing_was_parked_or_logged_as_an_error: [lambda it: it.evidence.trouble.append("a commit broke")],
}
