"""Tiny projects, and tables of what a worker might do to them, for tests of whether a check is met."""
