"""Where a job's files lie, and how its changes get on the record and into the mission's directory."""
