"""What a store must show after any faults. Each promise is a function of the evidence, and raises if it is broken."""

import asyncio
import re
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal

from missionlog.projections.maintenance.soundness import StoreCheck
from missionlog.store.log.database import Database
from tests.support.cluster import assert_heard_equals_log, duplicates_in

CLAIMS = ("JobStarted", "TaskStarted")
RESULTS = ("TasksPlanned", "ObjectiveDeclared", "TaskCompleted", "VerdictRecorded", "SummaryWritten")
LEASE_ENDS = ("JobFailed", "JobReleased", "TaskFailed", "TaskBlocked", "PlannerNudged", "VerdictUnreadable")


@dataclass
class Evidence:
    acknowledged: dict  # each mission that the API said it had started, with the advice that it said it had taken
    missions: dict  # as the API shows each, in JSON
    listed: dict  # the status of each in the list view
    log: dict  # for each kind of stream, the stored events of each subject
    heard: dict  # for each kind of stream, the keys and events on its topic; empty without Kafka
    unsound: list  # in the hash chains, the blobs, and the views against a fresh replay
    trouble: list  # missions that were parked, and errors that were logged

    @classmethod
    def gather(cls, cluster, client, acknowledged):
        """Once all has come to rest."""
        kinds = ("mission", "account")
        return cls(
            acknowledged=acknowledged,
            missions={name: client.mission(name).model_dump(mode="json") for name in acknowledged},
            listed={row.id: row.status for row in client.missions()},
            log={kind: cluster.log(kind) for kind in kinds},
            heard={kind: cluster.heard(cluster.living("api")[0], kind) for kind in kinds if cluster.kafka},
            unsound=asyncio.run(_faults_in_store(cluster.database)),
            trouble=[*client.parked(), *cluster.logged_errors()],
        )

    def figures(self):
        events = [event for subjects in self.log.values() for stored in subjects.values() for event in stored]
        return {
            "missions": dict(Counter(mission["status"] for mission in self.missions.values())),
            "pauses": dict(Counter(data["detail"] or data["reason"] for data in _data_of("MissionPaused", events))),
            "events": len(events),
            "leases_lost": sum(event["data"].get("error") == "its lease expired" for event in events),
            "duplicates_on_topics": sum(map(duplicates_in, self.heard.values())),
        }


async def _faults_in_store(location):
    with closing(Database(location)) as database:
        return [fault async for fault in StoreCheck(database).faults()]


def _data_of(name, events):
    return [event["data"] for event in events if event["type"] == name]


def each_acknowledged_command_took_effect_once(evidence):
    assert evidence.log["mission"].keys() == evidence.acknowledged.keys(), "a start was lost or made twice"
    for mission, advice in evidence.acknowledged.items():
        assert [data["text"] for data in _data_of("MissionSteered", evidence.log["mission"][mission])] == advice, (
            mission
        )


def each_job_has_one_result_and_from_the_holder_of_its_lease(evidence):
    for mission, events in evidence.log["mission"].items():
        job_of_task, holders, finished = {}, {}, set()
        for event in events:
            name, data = event["type"], event["data"]
            if name == "TaskStarted":
                job_of_task[data["task"]] = data["job"]
            job = data.get("job") or job_of_task.get(data.get("task"))
            if name in CLAIMS:
                assert job not in holders and job not in finished, (mission, event)
                holders[job] = data["holder"]
            elif name in RESULTS:
                assert holders.pop(job, None) == event["actor"], (mission, event)
                finished.add(job)
            elif name in LEASE_ENDS:
                holders.pop(job, None)


def no_fault_of_the_provider_or_the_disk_used_an_attempt_or_paused_a_mission(evidence):
    for mission, events in evidence.log["mission"].items():
        for name, field in (("TaskFailed", "error"), ("JobFailed", "error"), ("MissionPaused", "detail")):
            for data in _data_of(name, events):
                assert not re.search("provider|stream|429|503|529|disk|space", data.get(field) or ""), (mission, data)


def each_mission_ended_once_or_names_what_it_waits_for(evidence):
    for name, mission in evidence.missions.items():
        endings = [len(_data_of(each, evidence.log["mission"][name])) for each in ("MissionEnded", "MissionSettled")]
        assert (endings == [1, 1]) if mission["settled"] else (mission["waiting_for"] and endings == [0, 0]), mission


def each_settled_mission_was_billed_once(evidence):
    charged = Counter()
    for data in _data_of("CreditsCharged", evidence.log["account"]["default"]):
        charged[data["mission"]] += Decimal(data["amount"])
    for name, mission in evidence.missions.items():
        assert not mission["settled"] or charged[name] == Decimal(mission["credits"]), mission


def the_views_equal_the_log(evidence):
    assert evidence.listed == {name: mission["status"] for name, mission in evidence.missions.items()}
    assert not evidence.unsound, evidence.unsound[:3]


def the_topics_equal_the_log(evidence):
    for kind, heard in evidence.heard.items():
        assert_heard_equals_log(heard, evidence.log[kind])


def nothing_was_parked_or_logged_as_an_error(evidence):
    assert not evidence.trouble, evidence.trouble[:3]


PROMISES = (
    each_acknowledged_command_took_effect_once,
    each_job_has_one_result_and_from_the_holder_of_its_lease,
    no_fault_of_the_provider_or_the_disk_used_an_attempt_or_paused_a_mission,
    each_mission_ended_once_or_names_what_it_waits_for,
    each_settled_mission_was_billed_once,
    the_views_equal_the_log,
    the_topics_equal_the_log,
    nothing_was_parked_or_logged_as_an_error,
)
