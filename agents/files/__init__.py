"""A mission's files."""
