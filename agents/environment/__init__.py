"""Where commands run: the sandbox, or the bare host."""
