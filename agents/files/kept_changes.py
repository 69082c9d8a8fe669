"""What a research mission's kept experiments changed, which is in its repository and not in the log."""

from pathlib import Path

from missionlog.agents.files import git
from missionlog.domain.mission.context_types import ToldChange
from missionlog.domain.mission.state.mission import Mission

_KINDS = {"A": "added", "D": "deleted"}
MAX_DIFFS = 200


def kept_changes(mission: Mission) -> list[ToldChange]:
    """This blocks."""
    research, baseline, best = mission.spec.research, mission.findings.baseline, mission.findings.best
    if not (research and baseline and best):
        return []
    compare = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--no-color", baseline.commit, best.commit)
    try:
        listed = git.names(git.run(Path(research.repo), *compare, "-z", "--name-status"))
        changes: list[ToldChange] = [
            {"path": path, "kind": _KINDS.get(letter, "modified"), "diff": None}
            for letter, path in zip(listed[::2], listed[1::2], strict=True)
        ]
        for change in changes[:MAX_DIFFS]:
            patch = git.run(Path(research.repo), *compare, "-p", "--", f":(top,literal){change['path']}")
            change["diff"] = None if b"\nBinary files " in patch else patch.decode(errors="replace")
    except git.GitError:  # as on a host that lacks the repository; the result then says that they were not read
        return [{"path": f"the changes in {research.repo}", "kind": "modified", "diff": None}]
    return changes
