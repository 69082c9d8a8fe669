from missionlog.consumers.jobs.fair_queue import PASSED_OVER_AT_MOST, FairQueue


def queue_of(*entries):
    queue = FairQueue()
    for entry in entries:
        queue.add(*entry)
    return queue


def test_higher_priority_goes_first_and_then_whoever_came_first():
    queue = queue_of(
        ("a", "w", "low"), ("b", "w", "high"), ("c", "w", "critical"), ("d", "w", "high"), ("b", "w", "high")
    )
    assert [queue.pop() for _ in range(len(queue))] == ["c", "b", "d", "a"]


def test_nobody_starves_behind_endless_urgent_work():
    queue, served = queue_of(("low", "w", "low"), ("standard", "w", "standard")), []
    for _ in range(PASSED_OVER_AT_MOST + 2):
        queue.add("urgent", "w", "critical")
        served.append(queue.pop())
    assert served[-2:] == ["standard", "low"]


def test_workspaces_take_turns_whatever_their_priorities():
    queue = queue_of(*((f"a{number}", "a", "critical") for number in range(3)), ("b0", "b", "low"))
    assert [queue.pop() for _ in range(4)] == ["a0", "b0", "a1", "a2"]


def test_one_that_had_to_be_loaded_keeps_its_place():
    queue = queue_of(("a", "w", "low"), ("b", "w", "low"))
    queue.keep_place(queue.pop())
    queue.add("a", "w", "low")
    assert queue.pop() == "a"
