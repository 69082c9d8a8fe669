"""Gets a result for each test out of one run of a command, which is itself run unchanged."""

import os
import re
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

from missionlog.agents.ecosystems import reports, scripts, untrusted
from missionlog.agents.ecosystems.ecosystem import Ended, Finding, Reported, Setting
from missionlog.agents.ecosystems.listed import ECOSYSTEMS
from missionlog.domain.mission.checks.test_results import RunResults, SuiteResults

MAX_TESTS = 300_000
MAX_READING_S = 60
NAME_CHARS = 300
FAILURE_CHARS = 1_200
FAILURES_WITH_TEXT = 50
OUTPUT_CHARS = 4_000
_WEIGHT = {"skipped": 0, "passed": 1, "failed": 2}  # of a name that is reported twice, the heavier result counts
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


class Recording:
    """For one run. Both the constructor and `results` block.

        recording = Recording(command, directory, scratch, variables, report=["out/*.xml"])
        # run `/bin/sh -c command` with `variables | recording.variables`, and all its output in `recording.output`
        results = recording.results(exit_code)

    `scratch` is an empty directory outside `directory`, from which programs can be run. The command must be able to
    write there, at that path. It sees the directory at `seen_at`, if that is given. `variables` are all that it
    would otherwise have, with PATH.
    `report` holds globs of JUnit files, relative to the directory. Those that the run did not write are ignored.
    """

    def __init__(
        self,
        command: str,
        directory: Path,
        scratch: Path,
        variables: Mapping[str, str],
        report: Sequence[str] = (),
        seen_at: Path | None = None,
    ) -> None:
        seen_at = (seen_at or directory).resolve()
        reach = scripts.follow(
            command.replace(f"{seen_at}/", "./"),
            lambda path: untrusted.content(directory, directory / path, scripts.MAX_SCRIPT_BYTES),
        )
        self._setting = Setting(directory, scratch, variables, reach, seen_at)
        self._report_globs = (
            *(str(PurePosixPath(glob)) for glob in report),
            *(glob for ecosystem in ECOSYSTEMS for glob in ecosystem.report_files),
        )
        self._old_reports = self._report_files()
        self.output = self._setting.output
        self.variables = {"PATH": f"{self._setting.folder('shims')}{os.pathsep}{variables.get('PATH', os.defpath)}"}
        for ecosystem in ECOSYSTEMS:
            self.variables |= ecosystem.prepare(self._setting)

    def results(self, exit_code: int | None, mask: Callable[[str], str] = str) -> RunResults:
        """Call it once the command's processes have ended; `exit_code` is None if it ran out of time.

        The runners' files hold what the tests printed, so `mask` is given each name and text, to hide secrets.
        """
        found: dict[tuple[str, str], dict[str, Reported]] = defaultdict(dict)
        runners: set[str] = set()
        cut_short: set[str] = set()
        count = texts = 0
        deadline = time.monotonic() + MAX_READING_S
        for finding in self._findings():
            runners.add(finding.runner)
            if count + len(found) >= MAX_TESTS or time.monotonic() > deadline:
                cut_short.add("the reading of the reports, which are too large")
                break
            if isinstance(finding, Ended):
                cut_short.update([] if finding.finished else [finding.runner])
                continue
            tests = found[finding.runner, _short_name(self._plain(finding.suite, mask))]
            name = _short_name(self._plain(finding.test, mask))
            if not name and finding.status != "failed":
                continue
            if name not in tests or _WEIGHT[finding.status] >= _WEIGHT[tests[name].status]:
                count += name not in tests
                text = tests[name].text if name in tests else ""
                if not text and finding.status == "failed" and finding.text and texts < FAILURES_WITH_TEXT:
                    text, texts = _both_ends(self._plain(finding.text, mask).strip(), FAILURE_CHARS), texts + 1
                tests[name] = Reported("", "", "", finding.status, text)
        return RunResults(
            exit_code=exit_code,
            suites=tuple(_suite(runner, name, tests) for (runner, name), tests in sorted(found.items())),
            runners=tuple(sorted(runners)),
            cut_short=tuple(sorted(cut_short)),
            output=self._plain(self._end_of_output(), mask).strip()[-OUTPUT_CHARS:],
        )

    def _findings(self) -> Iterator[Finding]:
        for ecosystem in ECOSYSTEMS:
            yield from ecosystem.read(self._setting)
        for path, stamp in sorted(self._report_files().items()):
            if stamp != self._old_reports.get(path):
                yield from reports.read_junit(self._setting.directory, path, "junit")

    def _report_files(self) -> dict[Path, tuple[int, int]]:
        """Each with what shows whether it was written since. Unlike other times, ctime cannot be set."""
        directory, stamps = self._setting.directory, {}
        paths = (
            folder / name
            for folder, names in untrusted.walk(directory)
            for prefix in [f"{folder.relative_to(directory)}/".removeprefix("./")]
            for name in names
            if untrusted.matches(prefix + name, self._report_globs)
        )
        for path in islice(paths, untrusted.MAX_FILES):
            with suppress(OSError):
                status = path.lstat()
                stamps[path] = (status.st_ino, status.st_ctime_ns)
        return stamps

    def _end_of_output(self) -> str:
        file = untrusted.open_inside(self._setting.scratch, self.output)
        if not file:
            return ""
        with file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 16 * OUTPUT_CHARS))
            return untrusted.text_of(file.read(16 * OUTPUT_CHARS))

    def _plain(self, text: str, mask: Callable[[str], str]) -> str:
        text = _COLOUR.sub("", text).replace("\0", "").encode(errors="replace").decode()
        return mask(text).replace(f"{self._setting.seen_at}/", "")


def _suite(runner: str, name: str, tests: dict[str, Reported]) -> SuiteResults:
    return SuiteResults(
        runner=runner,
        name=name,
        passed=tuple(test for test in tests if tests[test].status == "passed"),
        skipped=tuple(test for test in tests if tests[test].status == "skipped"),
        failed={test: tests[test].text for test in tests if tests[test].status == "failed"},
    )


def _short_name(name: str) -> str:
    """Long names that begin alike must stay apart."""
    return name if len(name) <= NAME_CHARS else f"{name[:NAME_CHARS]}… {zlib.crc32(name.encode())}"


def _both_ends(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[-limit // 2 :]}"
