"""The parts of a prompt that several roles share."""

from base64 import b64decode
from collections.abc import Sequence

from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.roles.records import Records
from missionlog.agents.roles.text import as_data, clipped, paragraphs, prompt, quoted, section
from missionlog.domain.mission.context_types import Context, ToldArtifact, ToldChange, ToldCheck, ToldResult

_PURGED = "[the content has been purged]"
DIFF = "diff/"  # and the file's path make a record's name
DIFFS_BEFORE_TASKS = 200


def project(context: Context, config: ModelConfig, facts: Sequence[str]) -> str:
    """Its instructions for agents, and the facts of where its commands run."""
    instructions = clipped(context.get("project_instructions", ""), config.records_chars // 3)
    return paragraphs(
        instructions and paragraphs(prompt("project_instructions"), quoted("project_instructions", instructions)),
        environment(facts),
    )


def environment(facts: Sequence[str]) -> str:
    return quoted("environment", "\n".join(facts))


def objective(context: Context) -> str:
    """The goal and the rubric, word for word."""
    criteria = [
        section(
            "criterion",
            criterion["text"] + (f"\nThe platform checks: {as_data(criterion['check'])}" if criterion["check"] else ""),
            id=criterion["id"],
        )
        for criterion in context["rubric"]
    ]
    return paragraphs(
        section("earlier_mission", as_data(context["continues"]) if "continues" in context else None),
        earlier_messages(context.get("earlier_messages", ())),
        section("goal", context["goal"]),
        section("rubric", "\n".join(criteria)),
        section("metadata", as_data(context["metadata"]) if context["metadata"] else None),
    )


def earlier_messages(messages: Sequence[object]) -> str:
    if not messages:
        return ""
    return paragraphs(prompt("earlier_messages"), quoted("earlier_messages", "\n".join(map(as_data, messages))))


def assignment(context: Context) -> str:
    task = context["task"]
    brief = "Achieve the goal above." if task["prompt"] == context["goal"] else task["prompt"]
    return quoted("task", paragraphs(task["title"], brief) or task["key"], key=task["key"])


def directives(said: Sequence[str]) -> str:
    return "\n".join(section("directive", text) for text in said)


def progress(context: Context) -> str:
    return f"This is iteration {context['iteration']} of at most {context['max_iterations']}."


def records_of(context: Context, config: ModelConfig) -> Records:
    """What has happened so far, for the jobs that look at a whole mission. The first are the last to be left out."""
    records = Records(config)
    for check in context.get("checks", ()):
        records.add(f"check/{check['id']}", check["output"], **_state_of(check))
    add_baselines(records, context)
    if "research" in context:
        records.add("research/measurements", context["research"])
    if context["earlier_guidance"]:
        records.add("evaluator/earlier-guidance", context["earlier_guidance"])
    if verdict := context.get("verdict"):
        shown = ("verdict", "explanation", "guidance", "criteria", "demoted")
        records.add("evaluator/last-verdict", {name: value for name, value in verdict.items() if name in shown})
    changes = context.get("changes", [])
    if changes:
        listed = [f"{each['kind']} {as_data(each['path'])}" + " (no diff)" * (each["diff"] is None) for each in changes]
        more = [f"[and {context['changes_omitted']:,} more]"] if context["changes_omitted"] else []
        records.add_text("files/changed", "\n".join(listed + more))
    _add_diffs(records, changes[:DIFFS_BEFORE_TASKS])
    summaries = [task["result"]["summary"] for task in context["tasks"] if task["result"]]
    if context["reply"] and context["reply"] not in summaries:
        records.add("agent/last-reply", context["reply"])
    for task in sorted(context["tasks"], key=lambda task: -task["iteration"]):
        shown_fields = {name: value for name, value in task.items() if name not in ("key", "status", "result")}
        if task["prompt"] == context["goal"]:  # it may be long, and is shown already
            del shown_fields["prompt"]
        records.add(task["key"], _given(shown_fields) | result_shown(task["result"]), status=task["status"])
    _add_diffs(records, changes[DIFFS_BEFORE_TASKS:])
    return records


def add_baselines(records: Records, context: Context) -> None:
    """Until a verdict has told how the checks stand now."""
    if context["iteration"] == 1 and "checks" not in context:
        for baseline in context.get("baselines", ()):
            records.add(f"baseline/{baseline['id']}", baseline["output"], before_any_work=baseline["outcome"])


def _state_of(check: ToldCheck) -> dict[str, str]:
    state = {"status": "passed" if check["met"] else "failed"}
    if "met_at_start" in check:
        state["before_any_work"] = "passed" if check["met_at_start"] else "failed"
    if check.get("measure_changed"):
        state["measure_changed"] = ", ".join(check["measure_changed"])
    return state


def _add_diffs(records: Records, changes: Sequence[ToldChange]) -> None:
    diffs: dict[str, str] = {}
    for change in changes:  # a file that became a link has two
        diffs[change["path"]] = diffs.get(change["path"], "") + (change["diff"] or "")
    for path, diff in diffs.items():
        if diff:
            records.add_text(DIFF + path, diff)


def result_shown(result: ToldResult | None) -> dict[str, object]:
    """The summary comes last, as a record that is cut keeps its end."""
    if result is None:
        return {}
    artifacts = [
        {"name": each["name"], "type": each["type"], "content": _readable(each)} for each in result["artifacts"]
    ]
    return _given(
        {
            "metrics": result["metrics"],
            "citations": result["citations"],
            "unverified_citations": result.get("unverified_citations"),
            "artifacts": artifacts,
            "summary": result["summary"],
        }
    )


def _readable(artifact: ToldArtifact) -> str:
    if artifact["content"] is None:
        return _PURGED
    if artifact["encoding"] == "utf-8":
        return artifact["content"]
    content = b64decode(artifact["content"])
    return f"[a binary file of {len(content):,} bytes]" if b"\0" in content else content.decode(errors="replace")


def _given(fields: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value}
