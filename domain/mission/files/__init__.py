"""Changes to files, as values, and what can be worked out from them without a disk."""
