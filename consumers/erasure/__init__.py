"""Erasing missions and workspaces, on request and when their time has come."""
