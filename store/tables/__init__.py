"""What is kept in rows, beside the log."""
