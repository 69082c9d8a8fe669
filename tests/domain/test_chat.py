"""The chat grammar, budgets and rubrics as people write them."""

from textwrap import indent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from missionlog.domain.conversation import chat, replies
from missionlog.domain.conversation.chat import VERBS, Control, Plain, Start, parse
from missionlog.domain.mission.rubric import split_criteria
from missionlog.domain.shared.counts import parse_count
from missionlog.domain.shared.errors import Invalid
from tests.support.story import Story

CLEAN = "/mission Write the report\nBudget: 2M\nRubric:\n- It exists\n- It is short"


def read(text):
    spec = parse(text).spec
    return spec.kind, spec.goal, [criterion.text for criterion in spec.rubric], spec.budget


@pytest.mark.parametrize(
    ("written", "count"),
    {
        "20M": 20_000_000,
        "500k": 500_000,
        "500K": 500_000,
        "1.5m": 1_500_000,
        "2_000_000": 2_000_000,
        "2,000,000": 2_000_000,
        "1B": 10**9,
        "20 M tokens": 20_000_000,
        "20\u00a0M\u00a0Tokens": 20_000_000,
        "750000": 750_000,
        "none": None,
        "OFF": None,
        "clear": None,
        "Unlimited": None,
    }.items(),
)
def test_every_spelling_of_a_budget(written, count):
    assert parse_count(written) == parse(f"/mission budget {written}").budget == count
    assert read(f"/goal Do it\nBudget: {written}")[3] == count


@pytest.mark.parametrize(
    "written", ["0", "0M", "-5", "1,5M", "1.000", "2,00,000", "1.2345k", "1e6", "2MM", "lots", "", "9" * 99, True, 1.5]
)
def test_any_other_budget_is_refused(written):
    with pytest.raises(ValueError, match="as a budget"):
        parse_count(written)
    with pytest.raises(Invalid):
        parse(f"/mission budget {written}")


@pytest.mark.parametrize(("family", "verb"), [(f, verb) for f, verbs in VERBS.items() for verb in verbs])
def test_every_verb_of_every_family(family, verb):
    text = f"  /{family.upper()}  {verb.title()} {'1k' if verb == 'budget' else ''}\r\n"
    assert parse(text) == Control(family, verb, budget=1000 if verb == "budget" else None)


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("/mission", Control("mission", "status")),
        ("/mission pause for lunch", Control("mission", "pause", "for lunch")),
        ("/mission cancel --cascade wrong repo", Control("mission", "cancel", "wrong repo", cascade=True)),
        ("/auto-research cancel \u2014cascade", Control("auto-research", "cancel", cascade=True)),
        ("/mission reject too easy", Control("mission", "reject", "too easy")),
        ("/missions are fun", Plain("/missions are fun")),
        ("please /mission cancel", Plain("please /mission cancel")),
    ],
)
def test_what_follows_a_verb(text, asked):
    assert parse(text) == asked


def test_families_share_no_verbs():
    with pytest.raises(Invalid, match="missing Rubric: block"):
        parse("/mission clear")
    assert read("/goal cancel")[:2] == ("goal", "cancel")
    assert read("/goal pause the deploy")[:2] == ("goal", "pause the deploy")


def test_text_with_a_rubric_is_always_a_new_run():
    asked = read("/mission Cancel unused subscriptions Rubric: none is left")
    assert asked[:3] == ("mission", "Cancel unused subscriptions", ["none is left"])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\n    "),
        CLEAN.replace(" ", "\u00a0"),
        CLEAN.replace("Rubric:", "**Rubric:**").replace("Budget:", "**Budget**:"),
        CLEAN.replace("Rubric:", "## Rubric").replace("Budget: ", "## Budget\n\n"),
        CLEAN.replace("Rubric:", "RUBRIC:").replace("Budget: 2M", "budget: 2,000,000"),
        CLEAN.replace("Budget: 2M\n", "") + "\n\nBudget: 2M",
        CLEAN.replace("- It exists", "1. It exists").replace("- It", "2) It"),
        CLEAN.replace("- ", "\u2022 ").replace("/mission ", "/mission\n"),
        CLEAN.replace("- ", "* [ ] "),
        CLEAN.replace("2M", "\u201c2M\u201d"),
        CLEAN.replace("2M", "**`2M`**"),
        CLEAN.replace(":", "\uff1a"),
        CLEAN.replace("\n", "\r"),
    ],
)
def test_how_it_was_typed_makes_no_difference(text):
    assert read(text) == read(CLEAN) == ("mission", "Write the report", ["It exists", "It is short"], 2_000_000)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "\nBudget: 3M", "line 6: Budget: is given twice"),
        ("\n/mission\n\nDo it\nBudget: 1M\nBudget: 2M", "line 6: Budget: is given twice"),
        (CLEAN.replace("2M", "1,5M"), "line 2: cannot read '1,5M'"),
        ("/mission Do it\nRubric:", "empty"),
        ("/mission Rubric: x", "goal is missing"),
        ("/mission resume now please", "takes no more text"),
        ("/auto-research Speed it up\nRepo: /r\nRubric: faster", "Score:, Direction:"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(Invalid, match=cause):
        parse(text)


@pytest.mark.parametrize(
    ("written", "score"),
    [
        ("`python score.py`", "python score.py"),
        ("\u201cpython score.py\u201d", "python score.py"),
        ("./score `cat seed`", "./score `cat seed`"),
        ("`which python` score.py `cat seed`", "`which python` score.py `cat seed`"),
    ],
)
def test_a_research_runs_command_loses_only_the_marks_around_it(written, score):
    spec = parse(f"/auto-research Go\nRepo: /r\nScore: {written}\nDirection: Minimize\nRubric: low").spec
    assert (spec.kind, spec.research.score, spec.research.direction) == ("research", score, "minimize")


def test_accents_and_curly_quotes_stay_as_they_were_typed():
    words = "Tidy the cafe\u0301\u2019s \u201cmenü\u201d"
    assert read(f"/mission {words}\nBudget: 1,000,000\nRubric: {words}") == ("mission", words, [words], 10**6)


@pytest.mark.parametrize(
    ("text", "criteria"),
    [
        ("It works\nand is fast", ["It works\nand is fast"]),
        ("Never:\n- a crash\n  on start\n- a leak", ["Never: a crash\non start", "Never: a leak"]),
        ("**Never:**\n- a crash", ["**Never:** a crash"]),
        ("Always:\n- a test\nNever:\n- a crash", ["Always: a test", "Never: a crash"]),
        ("- Never:\n  - a crash\n  - a leak\n- It is fast", ["Never: a crash", "Never: a leak", "It is fast"]),
        ("- It prints:\n- It is fast", ["It prints:", "It is fast"]),
        ("## Always\n- a test\n## Never\n- a crash", ["Always: a test", "Never: a crash"]),
        ("# Never\n## At night\n- a call\n## By day\n- a nap", ["Never: At night: a call", "Never: By day: a nap"]),
    ],
)
def test_what_stands_over_a_list_is_put_before_each_item(text, criteria):
    assert split_criteria(text) == criteria
    assert read("/mission Work\nRubric:\n" + indent(text, "    "))[2] == criteria


RUBRIC_LINES = st.tuples(
    st.sampled_from(["", " ", "    ", "\t"]),
    st.sampled_from(["", "- ", "* [x] ", "1. ", "2) ", "\u2022\u00a0", "# ", "### "]),
    st.sampled_from(["", ":", ":**", "."]) | st.text(max_size=3),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)


@given(st.lists(RUBRIC_LINES, max_size=8))
def test_any_rubric_keeps_every_line_in_order_and_has_no_empty_criterion(lines):
    words = [f"<{number}>" for number in range(len(lines))]
    text = "".join(f"{lead}{mark}{word}{tail}{end}" for word, (lead, mark, tail, end) in zip(words, lines, strict=True))
    criteria = split_criteria(text)
    assert all(criterion.strip() for criterion in criteria)
    places = ["".join(criteria).index(word) for word in words]
    assert places == sorted(places)


PIECES = ["/goal", "/mission", "/auto-research", "Rubric:", "**Rubric:**", "## Budget", "Budget:", "Repo:", "2M", "- "]
FRAGMENTS = st.sampled_from([*PIECES, *VERBS["mission"], "--cascade", "\n", "\r\n", " "]) | st.text(max_size=5)


@given(st.lists(FRAGMENTS, max_size=12).map(" ".join))
def test_any_text_is_read_or_refused_and_only_a_leading_command_is_one(text):
    try:
        asked = parse(text)
    except Invalid:
        return
    assert isinstance(asked, Plain) or text.replace("\ufeff", "").strip().startswith("/")
    assert not (isinstance(asked, Control) and " Rubric:" in text)


WORDS = st.text("abcxyzé0123", min_size=1, max_size=8)


@given(WORDS, st.lists(WORDS, min_size=1, max_size=5), st.integers(1, 10**12), st.sampled_from(["{}", "{:,}", "{:_}"]))
def test_a_written_mission_reads_back(goal, criteria, count, style):
    text = f"/mission {goal}\nBudget: {style.format(count)}\nRubric:\n" + "\n".join(f"- {each}" for each in criteria)
    assert isinstance(parse(text), Start)
    assert read(text) == ("mission", goal, criteria, count)


@given(st.text("0123456789,._ kmb-", max_size=10) | st.text(max_size=6))
def test_a_budget_is_a_positive_whole_number_or_refused(text):
    try:
        count = parse_count(text)
    except ValueError:
        return
    assert count is None or (type(count) is int and count > 0)


@pytest.mark.parametrize(
    "text",
    [
        "/pasue",
        "/pause",
        " /Help",
        "/?",
        "/misson Fix it",
        "/status?",
        "/goal pasue",
        "/missions status",
    ],
)
def test_a_slip_in_a_command_starts_nothing(text):
    assert isinstance(chat.parse(text), chat.Unknown)


@pytest.mark.parametrize("text", ["/etc/hosts is wrong", "/tmp is full", "/index.html is blank", "/* why */", "/ 2"])
def test_a_path_is_still_a_message(text):
    assert chat.parse(text) == chat.Plain(text)


def test_replies_give_the_words_of_unmet_criteria_and_keep_a_list_apart_from_what_follows():
    story = Story(rubric=["It reads well"], max_iterations=1)
    assert "- It reads well\n\nUp to 1 iteration" in replies.started_reply(story.mission)
    story.iterate()
    ended = replies.announcement(story.mission, story.events("MissionSettled")[0])
    for reply in (replies.status_reply(story.mission), ended):
        assert "Unmet: c1 (It reads well)." in reply
