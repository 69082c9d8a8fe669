"""What a mission's events add up to."""
