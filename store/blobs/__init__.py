"""What is kept beside the log and named in it by hash, so that it can be purged."""
