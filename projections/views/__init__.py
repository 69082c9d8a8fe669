"""Stored views, one module each. Their rows follow from a stream's state."""
