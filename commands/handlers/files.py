"""Putting changes to files on the record."""

from missionlog.commands.handlers.consequences import change
from missionlog.commands.messages.files import RecordChanges, RecordConflicts, RecordMerge, WithdrawMerge
from missionlog.commands.runtime.batch import Tx
from missionlog.domain.mission import events as e
from missionlog.domain.mission.rules import files, jobs
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.shared.errors import Conflict, LeaseLost
from missionlog.domain.shared.event import Event

MOST_CONFLICTS = 100  # in an event; the worker is told of them all


def record_changes(tx: Tx, command: RecordChanges) -> Mission:
    proof = command.proof

    def record(mission: Mission) -> list[Event]:
        if not command.in_place:
            jobs.held_lease(mission, proof.job, proof.lease_hash)
        _save_blobs(tx, proof.stream, mission, command.stored)
        task = mission.task_of(proof.job) if command.is_the_tasks else None
        return files.changed(
            command.stored, proof.job, task, call=command.call, tool=command.tool, in_place=command.in_place
        )

    return change(tx, proof.stream, record)


def record_merge(tx: Tx, command: RecordMerge) -> Mission:
    def record(mission: Mission) -> list[Event]:
        if (proof := command.proof) and jobs.held_lease(mission, proof.job, proof.lease_hash).interrupted:
            raise LeaseLost(f"job {proof.job} was stopped, so its changes are not merged")
        _save_blobs(tx, command.stream, mission, command.stored)
        task = mission.graph.tasks[command.task] if command.task else None
        return files.merged(mission, command.stored, command.merge, command.cause, task, command.planned_at)

    return change(tx, command.stream, record)


def withdraw_merge(tx: Tx, command: WithdrawMerge) -> Mission:
    return change(tx, command.stream, lambda mission: files.withdraw(mission, command.merge))


def record_conflicts(tx: Tx, command: RecordConflicts) -> Mission:
    proof = command.proof

    def record(mission: Mission) -> list[Event]:
        task = mission.graph.tasks[jobs.held_lease(mission, proof.job, proof.lease_hash).task or 0]
        return [e.MergeConflicted(task=task.number, key=task.key, conflicts=command.conflicts[:MOST_CONFLICTS])]

    return change(tx, proof.stream, record)


def _save_blobs(tx: Tx, stream: str, mission: Mission, stored: files.StoredChanges) -> None:
    if mission.lifecycle.purged:
        raise Conflict("the mission has been purged, so the contents of its files are no longer kept")
    for content in stored.blobs:
        tx.save_blob(stream, content)
