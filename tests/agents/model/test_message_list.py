"""However its messages are cut into encoded pieces, a conversation is sent whole and in order."""

from itertools import groupby

import orjson
from hypothesis import given
from hypothesis import strategies as st

from missionlog.agents.providers.message_list import PIECE_BYTES, MessageList
from tests.support.messages import call, finish

ADDITIONS = st.tuples(st.sampled_from(["user", "assistant"]), st.integers(1, 3), st.integers(0, PIECE_BYTES))


def sent(messages):
    return orjson.loads(b"[" + b"".join(messages.encoded) + orjson.dumps(messages.recent)[1:])


@given(st.lists(ADDITIONS, min_size=1), st.integers(0, 3))
def test_it_holds_what_was_added_and_not_taken_back(additions, taken_back):
    messages, blocks = MessageList(), []
    for role, count, size in additions:
        new = [{"number": len(blocks) + offset, "text": "x" * size} for offset in range(count)]
        messages.add(role, new)
        blocks += [(role, block) for block in new]
    taken_back = min(taken_back, len(blocks) - 1)
    messages.take_back(taken_back)

    by_role = groupby(blocks[: len(blocks) - taken_back], key=lambda pair: pair[0])
    assert sent(messages) == [{"role": role, "content": [block for _, block in pairs]} for role, pairs in by_role]


def test_the_last_request_of_a_long_task_holds_every_result(api, server, spec, tmp_path):
    contents = [f"This is file {number}." for number in range(12)]
    for number, content in enumerate(contents):
        (tmp_path / f"{number}.txt").write_text(content)
    api.scripts["worker"] = [*(call("read_file", path=f"{number}.txt") for number in range(12)), finish()]
    server.run(**spec)

    answers = api.of("worker")[-1].body["messages"][2::2]
    assert all(content in answer["content"][0]["content"] for content, answer in zip(contents, answers, strict=True))
