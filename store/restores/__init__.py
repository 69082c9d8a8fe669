"""Noticing that the store was restored from a backup, and telling subscribers."""
