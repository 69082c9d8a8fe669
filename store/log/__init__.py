"""The event log: its two databases, its codec, and reading it back."""
