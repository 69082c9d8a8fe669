"""What `run` does: it reads its arguments, starts the mission once, and follows it."""
