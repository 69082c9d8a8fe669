"""What a model worker can call."""
