"""The writer: commands are decided in batches, committed together, and take effect once."""
