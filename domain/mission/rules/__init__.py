"""What may happen next. A rule takes a mission, and gives the events to record or raises a refusal."""
