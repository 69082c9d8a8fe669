import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from missionlog.app import plain_yaml
from missionlog.app.documents import Document
from missionlog.app.prices import load_prices
from missionlog.cli.render.terminal import plain
from missionlog.cli.run.arguments import mission_from_arguments
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.shared.errors import Invalid

CLEAN = """\
goal: Tidy the café's menu
budget: 1000000
rubric:
  - text: It is tidy
    check: {run: ./tidy.sh --check}
tasks:
  - key: tidy
    run: ./tidy.sh
"""


@pytest.fixture
def read(tmp_path):
    def read(content, **flags):
        file = tmp_path / "mission.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return mission_from_arguments(str(file), **flags)

    return read


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("1000000", "1,000,000"),
        CLEAN.replace("run: ./tidy.sh\n", "run: \u201c./tidy.sh\u201d\n"),
        CLEAN.replace("key: tidy", "key: \u2018tidy\u2019"),
        CLEAN.replace("- key: tidy", "- <<: {key: tidy, run: overridden}"),
        f"---\n{CLEAN}",
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("run: ./tidy.sh\n", "run:\n      ./tidy.sh\n"),
        CLEAN.replace("- key: tidy", "- <<: [{key: tidy}, {key: overridden}]"),
        json.dumps(yaml.safe_load(CLEAN)).encode("utf-8-sig"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, saved):
    assert read(saved) == read(CLEAN)


@pytest.mark.parametrize("indent", [2, "\t"])
def test_a_fault_in_a_json_file_is_told_with_its_line(read, indent):
    with pytest.raises(Invalid, match=r"line 6: tasks\.0\.promt: unknown field"):
        read(json.dumps({"goal": "Ship it", "tasks": [{"key": "a", "promt": "Go"}]}, indent=indent))


def test_json_may_have_tabs_and_escaped_emoji(read):
    assert read(json.dumps({"goal": "Ship it 🚀"}, indent="\t")).goal == "Ship it 🚀"


def test_chat_text_is_a_mission_file(read):
    spec = read("/mission Tidy up\r\nBudget: 1,000,000\r\nRubric:\r\n- Tidy\r\n- Fast\r\n".encode("utf-8-sig"))
    assert (spec.goal, spec.budget, [each.text for each in spec.rubric]) == ("Tidy up", 10**6, ["Tidy", "Fast"])


@pytest.mark.parametrize("text", ["no", "1.10", "2030-01-31", "010", "12:30", "on"])
def test_what_yaml_would_convert_stays_text(read, text):
    spec = read(f"goal: {text}\nmetadata:\n  v: {text}\ntasks:\n- key: {text}\n  run: {text}\n")
    assert (spec.goal, spec.metadata["v"], spec.tasks[0].key, spec.tasks[0].run) == (text,) * 4


def test_switches_and_numbers_are_read_where_they_belong(read):
    spec = read(
        "goal: x\nsandbox: no\npropose: yes\nmax_iterations: 3\nmetadata: {n: 2, on: true, text: '2'}\nrubric:\n"
        "- {text: a, check: {metric: m, op: '<', value: 0.50}}\n- {text: b, check: {metric: m, value: no}}\n"
    )
    assert (spec.sandbox, spec.propose, spec.max_iterations) == (False, True, 3)
    assert spec.metadata == {"n": 2, "on": True, "text": "2"}
    assert [each.check.value for each in spec.rubric] == [0.5, "no"]


REFUSED = {
    "repeated key": ("goal: x\nbudget: 1M\nbudget: 2M\n", "line 3: `budget` is given twice"),
    "repeated key in JSON": ('{"goal": "x",\n"goal": "y"}', "line 2: `goal` is given twice"),
    "tab": ("goal: x\ntasks:\n\t- key: a\n", "line 3: it is indented with a tab"),
    "no-break space": ("goal: x\nresearch:\n\u00a0\u00a0repo: a\n", "line 3: it is indented with a no-break"),
    "no-break space after a colon": ("goal:\u00a0x\nbudget: 1M\n", "a no-break space follows a colon"),
    "fence": ("```yaml\ngoal: x\n```\n", "line 1: remove the ```"),
    "unknown field": ("goal: x\ntasks:\n- key: a\n  rn: ls\n", "line 4: tasks.0.rn: unknown field"),
    "budget": ("goal: x\nbudget: 1.000\n", "line 2: budget: cannot read '1.000'"),
    "colon": ("goal: Fix this: the tests\n", "line 1: put the value in quotes"),
    "colon in curly quotes": ("goal: \u201cFix: all\u201d\n", "line 1: YAML does not know curly quotes"),
    "negated command": ("goal: x\ntasks:\n- key: a\n  run: ! grep x y\n", "line 4: put a value that starts with !"),
    "number sign": ("title: é\ngoal: Close ticket #12 today\n", "line 2: YAML would drop the text"),
    "number or text": ("goal: x\nrubric:\n- {text: a, check: {metric: v, value: 1.10}}", 'line 3: write "1.10"'),
    "latin-1": ("title: x\ngoal: café".encode("latin-1"), "line 2: this is not UTF-8"),
    "control character": ("title: é\ngoal: a\0b", "line 2: the control character"),
    "two documents": ("goal: x\n---\ngoal: y\n", "line 2: "),
    "empty": ("", "holds fields"),
    "commands with no bar": (
        "goal: x\ntasks:\n- key: a\n  run:\n    rm -r build\n    ls src\n",
        "line 4: YAML would join",
    ),
    "a score with no bar": ("goal: x\nresearch:\n  score:\n    make\n    ./score\n", "line 3: YAML would join"),
    "a test in brackets": ("goal: x\ntasks:\n- key: a\n  run: [ -f a ] && ls\n", "line 4: YAML ends the value"),
    "a quoted first word": ('goal: x\ntasks:\n- key: a\n  run: "$PY" a.py\n', "line 4: YAML ends the value"),
    "operator": ("goal: x\nrubric:\n- check: {metric: m, op: >=, value: 1}", "line 3: put the operator in quotes"),
    "operator on its line": ("goal: x\nrubric:\n- check:\n    op: >\n    value: 1", "line 4: put the operator"),
    "thousands or text": ("goal: x\nrubric:\n- check:\n    metric: m\n    value: 1,500", 'line 5: write "1,500"'),
    "a number as a time": ("goal: x\ntasks:\n- {key: a, not_before: 60}", "line 3: tasks.0.not_before: give a time"),
    "not a list": ("goal: x\ntasks:\n- {key: a, depends_on: b}", "line 3: tasks.0.depends_on: must be a list"),
    "not fields": ("goal: x\ntasks:\n- echo hi", "line 3: tasks.0: must hold fields"),
    "a variable's value": ("goal: x\ntasks:\n- {key: a, env: [A=b]}", "line 3: tasks.0.env.0: give only a variable's"),
    "an accent in a name": ("goal: x\nagent: café", "line 2: agent: a name is limited to"),
    "a comment in JSON": ('// Mine\n{\n"goal": "x"\n}', "JSON has no comments"),
    "half a character": ('{"goal": "x", "metadata": {"a": "\\ud83d"}}', "only half of a character"),
    "chat text": ("/mission Tidy up", "mission.yaml: missing Rubric: block"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_fault_is_named_with_its_line(read, kind):
    content, cause = REFUSED[kind]
    with pytest.raises(Invalid) as refused:
        read(content)
    assert cause in str(refused.value)


@pytest.mark.parametrize("name", ["mision.yaml", "examples/x", "./my mission.yml", "mission", "plan.jsn"])
def test_a_mistyped_file_name_is_not_a_goal(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mission.yaml").touch()
    with pytest.raises(Invalid, match="there is no file"):
        mission_from_arguments(name)


@pytest.mark.parametrize("words", ["/pasue", "/pasue now", "/misson Fix the tests", "/goal pasue"])
def test_a_mistyped_chat_command_is_not_a_goal(words):
    with pytest.raises(Invalid, match=r"there is no (command|file)"):
        mission_from_arguments(words)


@pytest.mark.parametrize(
    "goal", ["/etc/hosts is wrong", "Tidy up config.yaml", "Refactor", "Explain src/main.py", "Go on. " * 1000]
)
def test_words_with_no_rubric_are_a_goal(goal):
    spec = mission_from_arguments(goal)
    assert (spec.kind, spec.goal) == ("goal", goal)


def test_flags_add_criteria_and_override_fields(read):
    spec = read("goal: x\nbudget: 1k\ntasks: [{key: a, run: ls}]", checks=["make"], rubric=["- A\n- B"], budget="none")
    assert (spec.kind, spec.budget) == ("mission", None)
    assert [each.text for each in spec.rubric] == ["`make` passes", "A", "B"]


def test_paths_in_a_file_are_relative_to_it(read, tmp_path):
    assert read("goal: x\nworkdir: app").workdir == str(tmp_path.resolve() / "app")
    research = read("goal: x\nresearch: {repo: .., score: ./s, direction: minimize}").research
    assert research.repo == str(tmp_path.resolve().parent)


def test_a_long_command_that_a_program_has_folded_is_one_command(read):
    command = "echo" + " word" * 50
    assert read(yaml.safe_dump({"goal": "x", "tasks": [{"key": "a", "run": command}]})).tasks[0].run == command


@pytest.mark.parametrize("bar", ["", " |"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_numbered_rubric_keeps_its_items(read, bar, line_end):
    spec = read(f"goal: Café\nrubric:{bar}\n  1. It is tidy\n  2. It is fast\nbudget: 1M\n".replace("\n", line_end))
    assert [each.text for each in spec.rubric] == ["It is tidy", "It is fast"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_rubric_may_be_a_file(tmp_path, encoding):
    (tmp_path / "rubric.md").write_bytes("- The café is named\r\n- It is short\r\n".encode(encoding))
    spec = mission_from_arguments("Write it", rubric=[str(tmp_path / "rubric.md")])
    assert [each.text for each in spec.rubric] == ["The café is named", "It is short"]


@pytest.mark.parametrize(("given", "cause"), [("rubrik.md", "there is no file"), (" ", "holds no criterion")])
def test_a_mistyped_rubric_is_not_judged_by(given, cause):
    with pytest.raises(Invalid, match=cause):
        mission_from_arguments("Write it", rubric=[given])


def test_a_price_file_is_read_as_other_files_are(tmp_path):
    file, line = tmp_path / "prices.yaml", "1.10: {input: 0.1, output: 2, cache_read: 0, cache_write: 0}\r\n"
    file.write_bytes(line.encode("utf-8-sig"))
    assert str(load_prices(file)["1.10"].input) == "0.1"
    file.write_text(line * 2)
    with pytest.raises(Invalid, match=r"MISSIONLOG_PRICES: .*line 2: `1.10` is given twice"):
        load_prices(file)


MARKS = [
    *"\"'#:-?&*!|>[]{},~%@`\\ \t\n\r\u00a0\u0085\u2028\u202e\u201c\u201d\u2018\u2019\ufeff",
    ": ",
    "<<",
    "null",
    "#1",
    "1.10",
]
AWKWARD = st.lists(st.sampled_from(MARKS) | st.text(max_size=3), max_size=6).map("".join)


@given(AWKWARD)
def test_what_is_printed_as_yaml_reads_back(text):
    fields = {"tasks": [{"key": "a", "prompt": text}]}
    assert Document("plan", plain(plain_yaml.written(fields))).value == fields


@given(st.sampled_from([CLEAN, json.dumps(yaml.safe_load(CLEAN))]), st.integers(0, 200), st.integers(0, 9), AWKWARD)
def test_any_edit_of_a_file_is_read_or_refused(text, at, removed, inserted):
    try:
        spec = Document("mission", text[:at] + inserted + text[at + removed :]).validate(MissionSpec)
    except Invalid as refusal:
        assert str(refusal).startswith("mission")
    else:
        assert MissionSpec.model_validate_json(spec.model_dump_json()) == spec
