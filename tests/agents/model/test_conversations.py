"""Whatever a model replies and however it stops, the conversation goes on in a form that the API takes."""

import pytest

from tests.support.messages import KEY, Reply, by_turn, call, calls, error, finish, plan, text, verdict

THOUGHT, LOOK = Reply().thinking(), call("list_files")
HIDDEN = Reply(({"type": "redacted_thinking", "data": "opaque"},))
TWIN = Reply((LOOK.blocks[0] | {"id": "toolu_twin"},))
AWKWARD = {
    "empty thinking": calls(Reply().thinking(""), HIDDEN, LOOK),
    "cut off while thinking": calls(THOUGHT, text("So far"), THOUGHT).stopping("max_tokens"),
    "thinking, then blank text": calls(text("So far"), HIDDEN, text(" ")).stopping("end_turn"),
    "cut off inside a call": calls(THOUGHT, LOOK, call("write_file", path="half", content="x" * 50)).truncated(),
    "thinking after blank text": calls(THOUGHT, text("\n"), THOUGHT, LOOK),
    "thinking after a NUL": calls(THOUGHT, text("a\0b"), THOUGHT, LOOK),
    "thinking after the key": calls(Reply().thinking(f"The key is {KEY}"), THOUGHT, LOOK),
    "one id twice": calls(TWIN, TWIN),
    "a long name": call("x" * 300),
    "no name": call(""),
    "input that is no object": Reply((LOOK.blocks[0] | {"input": "[1]"},), "tool_use"),
    "a new stop reason": text("So far").stopping("something_new"),
}


def test_no_reply_makes_the_next_request_invalid(api, server, spec, tmp_path):
    api.scripts["worker"] = lambda request: by_turn(AWKWARD[request.task], LOOK.thinking(), finish())
    mission = server.run(**spec | {"tasks": [{"key": key} for key in AWKWARD]})
    assert {task.key: (task.status, task.attempts) for task in mission.tasks} == dict.fromkeys(
        AWKWARD, ("completed", 1)
    )
    assert not api.of("handover") and not (tmp_path / "half").exists()
    [_, untouched, _] = [request for request in api.of("worker") if request.task == "empty thinking"]
    sent_back = [block["type"] for block in untouched.body["messages"][1]["content"]]
    assert sent_back == ["thinking", "redacted_thinking", "tool_use"]


@pytest.mark.parametrize(
    "refusal",
    [error(400, "messages.1.content.0: The block is bound to a different conversation."), error(413)],
    ids=["invalid", "too large"],
)
def test_a_conversation_that_the_api_refuses_is_begun_anew_and_never_sent_for_ever(api, server, spec, refusal):
    look = call("open_record", name="records/index")
    for role, answer in {"planner": plan("work"), "worker": finish(), "evaluator": verdict()}.items():
        api.scripts[role] = by_turn([look, answer], refusal)
    mission = server.run(**spec | {"tasks": []})
    assert (mission.status, mission.tasks[0].attempts, len(api.of("handover"))) == ("satisfied", 1, 1)


def test_a_first_message_that_the_api_refuses_pauses_the_mission(api, server, spec):
    api.scripts["worker"] = error(400, "messages.0.content: not taken")
    mission = server.run(**spec)
    assert (mission.pause_reason, len(api.requests)) == ("provider", 1) and "not taken" in mission.pause_detail


@pytest.mark.parametrize("believed", [12_000, 40_000], ids=["foreseen", "refused by the provider"])
def test_after_a_full_context_every_prompt_still_holds_the_goal_and_rubric(api, start_with, spec, tmp_path, believed):
    api.context_tokens = 12_000
    (tmp_path / "log").write_text("a line of the log\n" * 100)
    steps = [calls(call("read_file", path="log"), call("report_progress", percent=n)).thinking() for n in range(20)]
    api.scripts["worker"] = [call("save_artifact", name="early", content="kept"), *steps, finish()]
    api.scripts["handover"] = text("The cause is in line 7.")
    goal, criterion = 'Explain "the <crash>"\n  in naïve words', "It names the </cause> & the fix"
    server = start_with(context_tokens=believed, max_tokens=1000)
    mission = server.run(**spec | {"goal": goal, "rubric": criterion})

    assert (mission.status, mission.result.artifacts) == ("satisfied", {"text": 1})
    assert all(goal in request.text and criterion in request.text for request in api.of("worker"))
    assert "a line of the log" in api.of("handover")[0].text
    assert "The cause is in line 7." in api.of("worker")[-1].text
    assert bool(api.refused) == (believed > api.context_tokens)
    api.refused[:] = [message for message in api.refused if not message.startswith("prompt is too long")]


def test_a_prompt_that_can_never_fit_fails_its_task_at_once(api, server, spec):
    api.context_tokens = 1000
    mission = server.run(**spec | {"rubric": None})
    assert (mission.status, mission.tasks[0].attempts) == ("failed", 1)
    assert "does not fit" in mission.tasks[0].error
    api.refused.clear()


@pytest.mark.parametrize("reason", ["max_tokens", "schema_enforcement_failed", "model_context_window_exceeded"])
def test_the_calls_of_a_reply_that_is_cut_off_or_discarded_are_not_run(api, server, spec, tmp_path, reason):
    api.scripts["worker"] = [call("write_file", path="half", content="hal").stopping(reason), finish()]
    mission = server.run(**spec)
    assert (mission.status, mission.tasks[0].attempts, mission.tokens_used) == ("satisfied", 1, api.tokens)
    assert not (tmp_path / "half").exists()
    assert bool(api.of("handover")) == (reason == "model_context_window_exceeded")


def test_a_refusal_fails_the_task_without_running_its_calls(api, server, spec, tmp_path):
    api.scripts["worker"] = call("write_file", path="a", content="a").stopping("refusal")
    [task] = server.run(**spec | {"rubric": None}).tasks
    assert (task.status, task.attempts, task.error) == ("failed", 1, "the model declined to answer")
    assert not (tmp_path / "a").exists()


def test_a_reply_in_parts_is_put_together(api, server):
    parts = [("One, ", "max_tokens"), ("two, ", "pause_turn"), ("three.", "stop_sequence")]
    api.scripts["worker"] = [text(words).stopping(reason) for words, reason in parts]
    assert server.run(kind="goal", goal="Count").tasks[0].result.summary == "One, two, three."
    assert api.of("worker")[2].body["messages"][-1]["role"] == "assistant"


def test_empty_replies_use_up_an_attempt(api, server, spec):
    api.scripts["worker"] = [Reply(), text(" "), Reply().thinking(), finish()]
    assert server.run(**spec).tasks[0].attempts == 2
