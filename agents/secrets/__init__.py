"""Keeps the secrets in a working directory from agents and out of the log."""
