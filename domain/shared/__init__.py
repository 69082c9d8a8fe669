"""What every topic builds on: events, fields, refusals, and who may do what."""
