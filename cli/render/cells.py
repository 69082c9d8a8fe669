"""What the cells of several tables hold."""

from rich.text import Text

from missionlog.cli.render.terminal import plain, styled
from missionlog.domain.shared.wording import brief

_STYLES = {
    **dict.fromkeys(("satisfied", "completed", "approved", "met"), "green"),
    **dict.fromkeys(("running", "needs_revision"), "cyan"),
    **dict.fromkeys(("paused", "proposed", "blocked"), "yellow"),
    **dict.fromkeys(("failed", "partially_failed", "max_iterations", "denied", "unmet"), "red"),
}


def status(name: str, detail: str | None = None) -> Text:
    return styled(f"{name} ({detail})" if detail else name, _STYLES.get(name, "dim"))


def one_line(text: str, style: str = "") -> Text:
    return Text(plain(brief(text, 150)), style, no_wrap=True, overflow="ellipsis")
