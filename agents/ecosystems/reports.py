"""The two formats that several runners share: JUnit's XML, and the JSON lines of our own reporters."""

from collections.abc import Iterator
from pathlib import Path
from xml.parsers import expat

from missionlog.agents.ecosystems import untrusted
from missionlog.agents.ecosystems.ecosystem import Ended, Finding, Reported, Setting
from missionlog.domain.mission.checks.test_results import Status

_TEXT_CHARS = 8_000
_MAX_DEPTH = 100
_OUTCOMES: dict[str, Status] = {"failure": "failed", "error": "failed", "skipped": "skipped"}


def read_lines(setting: Setting, runner: str) -> Iterator[Finding]:
    """Each call of the runner writes a file, of lines `{suite, test, status, text}` and a last one `{end: true}`."""
    for path in untrusted.files_in(setting.scratch / runner, ".jsonl"):
        finished = False
        for record in untrusted.records(setting.scratch, path):
            finished = finished or "end" in record
            if record.get("status") in ("passed", "failed", "skipped"):
                suite, test, text = (str(record.get(key) or "") for key in ("suite", "test", "text"))
                yield Reported(runner, setting.relative(suite), test, record["status"], text)
        yield Ended(runner, finished)


def read_junit(root: Path, path: Path, runner: str) -> Iterator[Finding]:
    """A file that is not well formed counts as a run that was cut short. Entities are never expanded."""
    file = untrusted.open_inside(root, path)
    if not file:
        return
    cases = _Cases(runner)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = cases.start, cases.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = cases.add_text, _refuse
    with file:
        try:
            while file.tell() < untrusted.MAX_FILE_BYTES and (chunk := file.read(2**22)):
                parser.Parse(chunk)
                yield from cases.take()
            parser.Parse(b"", True)
        except (expat.ExpatError, ValueError, LookupError):
            yield Ended(runner, finished=False)
        yield from cases.take()
    yield Ended(runner)


def _refuse(*_: object) -> None:
    raise ValueError("a report declares no entities")


class _Cases:
    def __init__(self, runner: str) -> None:
        self._runner = runner
        self._open: list[tuple[str, str]] = []  # each element's tag and name
        self._case: Reported | None = None
        self._done: list[Reported] = []

    def take(self) -> list[Reported]:
        done, self._done = self._done, []
        return done

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) > _MAX_DEPTH:
            raise ValueError("nested too deeply")
        if tag == "testcase":
            suite = attributes.get("classname", self._open[-1][1] if self._open else "")
            status: Status = "skipped" if attributes.get("status") in ("notrun", "disabled") else "passed"
            self._case = Reported(self._runner, suite, attributes.get("name", ""), status)
        elif self._case and tag in _OUTCOMES and self._case.status != "failed":
            message = attributes.get("message", "")
            self._case = self._case._replace(status=_OUTCOMES[tag], text=f"{message[:_TEXT_CHARS]}\n")
            if message == "collection failure":  # pytest names the module as if it were a test
                self._case = self._case._replace(suite="", test="")
        self._open.append((tag, attributes.get("name", "")))

    def add_text(self, text: str) -> None:
        if self._case and self._open[-1][0] in _OUTCOMES and len(self._case.text) < _TEXT_CHARS:
            message = self._case.text.strip()
            kept = "" if message and message in text else self._case.text  # a trace often repeats the message
            self._case = self._case._replace(text=kept + text[:_TEXT_CHARS])

    def end(self, tag: str) -> None:
        self._open.pop()
        if tag == "testcase" and self._case:
            self._done.append(self._case)
            self._case = None
