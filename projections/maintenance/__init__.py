"""Keeping the views up with the log, rebuilding them, and checking the store."""
