"""The kinds of check that a criterion can have."""
