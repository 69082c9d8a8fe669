"""From the arguments of `run` to the mission that they ask for."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from missionlog.app.documents import Document, read_text
from missionlog.domain.conversation import chat
from missionlog.domain.mission.files.given import FILE_ID
from missionlog.domain.mission.hosts import parse_host
from missionlog.domain.mission.rubric import split_criteria
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.shared.errors import Invalid

_SUFFIXES = (".yaml", ".yml", ".json", ".txt", ".md")


def mission_from_arguments(target: str, **options: Any) -> MissionSpec:
    """`options` are those of `with_options`."""
    is_file = target == "-" or os.path.exists(target)
    fields = (_from_file(target) if is_file else _from_words(target)).model_dump(exclude_unset=True)
    _resolve_paths(fields, Path(target).parent if is_file else Path())
    fields = with_options(fields, **options)
    if not any(fields.get(name) for name in ("kind", "rubric", "tasks", "research")):
        fields["kind"] = "goal"
    return MissionSpec.model_validate(fields)


def with_options(
    fields: dict[str, Any],
    *,
    rubric: Sequence[str] = (),
    checks: Sequence[str] = (),
    unchanged: Sequence[str] = (),
    may_change: Sequence[str] = (),
    env: Sequence[str] = (),
    hosts: Sequence[str] = (),
    **flags: Any,
) -> dict[str, Any]:
    """Criteria are added to those of the fields. `flags` that are not None take the place of fields."""
    if any(not text.strip() for text in (*checks, *unchanged)):
        raise Invalid("--check and --unchanged must not be empty")
    added = [
        *({"text": f"`{command}` passes", "check": {"run": command}} for command in checks),
        *({"text": f"{glob} is unchanged", "check": {"unchanged": glob}} for glob in unchanged),
        *(criterion for text in rubric for criterion in criteria_from_argument(text)),
    ]
    if added:
        fields = fields | {"rubric": [*fields.get("rubric", ()), *added]}
    if any("=" in name for name in env):  # the error must not repeat a secret
        raise Invalid("--env takes a variable's name, and no value; set the variable in your shell")
    _add_to_run_checks(fields, "may_change", may_change)
    _add_to_run_checks(fields, "env", env)
    fields = fields | {name: value for name, value in flags.items() if value is not None}
    return fields | {"sandbox": _with_hosts(fields.get("sandbox"), hosts)} if hosts else fields


def _with_hosts(sandbox: dict[str, Any] | bool | None, hosts: Sequence[str]) -> dict[str, Any]:
    opened = sandbox if isinstance(sandbox, dict) else {}
    if sandbox is False or opened.get("network") is True:
        raise Invalid("--allow-host limits nothing here: with no sandbox or with `network: true`, every host is open")
    try:
        added = [str(parse_host(host)) for host in hosts]
    except ValueError as error:
        raise Invalid(f"--allow-host: {error}") from None
    return opened | {"network": [*(opened.get("network") or ()), *added]}


def _run_checks(fields: dict[str, Any]) -> list[dict[str, Any]]:
    checks = [criterion.get("check") for criterion in fields.get("rubric", ()) if isinstance(criterion, dict)]
    return [check for check in checks if check and "run" in check]


def _add_to_run_checks(fields: dict[str, Any], name: str, values: Sequence[str]) -> None:
    if values and not _run_checks(fields):
        raise Invalid(
            f"--{name.replace('_', '-')} applies to checks that run a command, and there is none; add --check"
        )
    for check in _run_checks(fields) if values else ():
        check[name] = list(dict.fromkeys([*check.get(name, ()), *values]))


def criteria_from_argument(given: str) -> list[str]:
    """The argument of `--rubric` is the text, or a file of it. A model must not be left to judge by a file's name."""
    is_file = os.path.isfile(given)
    if not is_file:
        _must_not_look_like_a_file(given, "a criterion")
    try:
        criteria = split_criteria(read_text(given) if is_file else given)
    except ValueError as error:
        raise Invalid(f"--rubric: {error}") from None
    if not criteria:
        raise Invalid(f"--rubric: {given!r} holds no criterion")
    return criteria


def _from_file(name: str) -> MissionSpec:
    text = read_text(name)
    if chat.is_command(text):
        try:
            return _from_chat(text)
        except Invalid as fault:
            raise Invalid(f"{name}: {fault}") from None
    document = Document(name, text)
    if not isinstance(document.value, dict):
        raise Invalid(f"{name}: a mission file holds fields, such as `goal: …`, or text that starts with /mission")
    return document.validate(MissionSpec)


def _from_words(words: str) -> MissionSpec:
    if chat.is_command(words):
        return _from_chat(words)
    _must_not_look_like_a_file(words, "a goal")
    if words.lstrip().startswith("/") and isinstance(chat.parse(words), chat.Unknown):
        return _from_chat(words)
    return MissionSpec(goal=words)


def _from_chat(text: str) -> MissionSpec:
    parsed = chat.parse(text)
    if isinstance(parsed, chat.Unknown):
        raise Invalid(f"there is no command {parsed.written}; if it is meant as a goal, write it as a sentence")
    if not isinstance(parsed, chat.Start):
        raise Invalid("this starts no mission; give commands for one to `missionlog chat`")
    return parsed.spec


def _must_not_look_like_a_file(words: str, meaning: str) -> None:
    if _looks_like_a_file(words.strip()):
        raise Invalid(f"there is no file {words[:200]!r}; if it is meant as {meaning}, write it as a sentence")


def _looks_like_a_file(words: str) -> bool:
    """A goal may name a file, as in "Tidy config.yaml", but is more than a path."""
    if len(words.split()) == 1 and words.isascii():
        return bool(re.search(r"/|\.\w+$", words)) or any(os.path.exists(words + suffix) for suffix in _SUFFIXES)
    is_in_a_folder = words.startswith(("/", "./", "../", "~/")) or os.path.isdir(os.path.dirname(words))
    return words.lower().endswith(_SUFFIXES) and (is_in_a_folder or len(words.split()) == 1)


def _resolve_paths(fields: dict[str, Any], folder: Path) -> None:
    """A path in a file is relative to the file, so that it means the same from every directory."""

    def resolved(path: str) -> str:
        return os.path.realpath(folder / os.path.expanduser(path))

    for holder, name in ((fields, "workdir"), (fields.get("research") or {}, "repo")):
        if holder.get(name):
            holder[name] = resolved(holder[name])
    for check in _run_checks(fields):
        if check.get("read"):
            check["read"] = list(map(resolved, check["read"]))
    for place, source in fields.get("files", {}).items():
        if not re.fullmatch(FILE_ID, source):
            fields["files"][place] = resolved(source)
