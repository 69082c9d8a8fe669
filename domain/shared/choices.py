"""The fixed sets of words that answers share with the state. A client loads these, and not the state."""

from typing import Literal

Ending = Literal["satisfied", "blocked", "failed", "max_iterations", "cancelled", "completed", "partially_failed"]
Status = Literal["proposed", "running", "needs_revision", "paused"] | Ending
TaskStatus = Literal["pending", "running", "blocked", "completed", "failed", "cancelled", "skipped"]
ApprovalStatus = Literal["pending", "approved", "denied", "void"]
EntryKind = Literal["prompt", "reply", "tool_started", "tool_result", "output", "note"]
NoticeKind = Literal["ended", "stall", "waiting"]
Overlap = Literal["skip", "allow"]
