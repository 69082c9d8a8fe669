"""What is read from the log itself when it is asked for."""
