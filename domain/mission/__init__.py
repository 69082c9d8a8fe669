"""A mission: what is asked for, what can happen, the state that adds up to, and the rules."""
