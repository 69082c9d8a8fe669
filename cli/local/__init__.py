"""Finding a server on this machine, or starting an engine."""
